version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - godox
    - misspell
    - nolintlint
    - reassign
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # A bufio.Writer keeps its first error for Flush.
        - (*bufio.Writer).Write
        - (*bufio.Writer).WriteByte
        - (*bufio.Writer).WriteString
    misspell:
      ignore-rules: [rela] # an ELF section type
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Fields of system call structures differ in type between architectures.
      - linters: [unconvert]
        source: '\b(Dev|Rdev|Ino|Nlink|Blksize|Bsize|Type|Sec|Nsec|Usec)\)'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
