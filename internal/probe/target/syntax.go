package target

import (
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/text/glob"
)

// form is how a SITE reads when no function has exactly that name.
type form uint8

const (
	formName form = iota // or a glob
	formNamePlus
	formOffset
	formAddress
	formLine
	formUSDT
)

// siteSyntax is a SITE taken apart.
type siteSyntax struct {
	// text is the SITE without %return.
	text     string
	isReturn bool
	form     form
	// name is the function, source file or USDT probe.
	name     string
	provider string
	// number is the offset, address, distance or line.
	number uint64
}

// parseSite fills in text and isReturn even when it fails, as the text may still be a function's exact name.
func parseSite(site string) (siteSyntax, error) {
	var s siteSyntax
	s.text, s.isReturn = strings.CutSuffix(strings.TrimSpace(site), "%return")
	s.name = s.text
	var err error
	switch text := s.text; {
	case text == "":
		err = syntaxf("a site is empty; name a function, as in `main`")
	case strings.ContainsRune(text, 0):
		err = syntaxf("the site %q holds a NUL", text)
	case text[0] == '@':
		s.form = formAddress
		s.number, err = parseHex(text[1:], "an address, as in @0x41eed0")
	case isHex(text) || isDigits(text):
		s.form = formOffset
		s.number, err = parseHex(text, "a file offset, as in 0x1eed0")
	case IsUSDT(text):
		err = s.parseUSDT()
	default:
		err = s.parseName()
	}
	if err == nil && s.isReturn && (s.form == formLine || s.form == formUSDT) {
		err = syntaxf("%s is a point, not a function, so it has no %%return", s.text)
	}
	return s, err
}

func (s *siteSyntax) parseUSDT() error {
	parts := strings.Split(s.text, ":")
	if len(parts) == 2 && parts[1] != "" {
		return syntaxf("%s is not usdt:PROVIDER:NAME; write 'usdt:*:%s' for any provider, or see `uprobe symbols --usdt`", s.text, parts[1])
	}
	if len(parts) != 3 || parts[1] == "" || parts[2] == "" {
		return syntaxf("%s is not usdt:PROVIDER:NAME; `uprobe symbols --usdt` lists the probes", s.text)
	}
	s.form, s.provider, s.name = formUSDT, parts[1], parts[2]
	return nil
}

// parseName reads NAME, NAME+DISTANCE or FILE:LINE.
func (s *siteSyntax) parseName() (err error) {
	text := s.text
	if i := strings.LastIndexByte(text, '%'); i >= 0 && strings.HasPrefix(strings.ToLower(text[i:]), "%ret") {
		return syntaxf("%s has an unknown ending; the only one is %%return, and it comes last", text)
	}
	if i := strings.LastIndexByte(text, ':'); i >= 0 && isDigits(text[i+1:]) {
		s.form, s.name = formLine, text[:i]
		s.number, err = strconv.ParseUint(text[i+1:], 10, 31)
		if err != nil || s.number == 0 || s.name == "" {
			return syntaxf("%s is not a source file and line, as in file.c:42", text)
		}
		return nil
	}
	i := strings.LastIndexByte(text, '+')
	if i < 0 || i+1 == len(text) || !isDigits(text[i+1:i+2]) {
		return nil
	}
	s.form, s.name = formNamePlus, text[:i]
	distance, base := text[i+1:], 10
	if isHex(distance) {
		distance, base = distance[2:], 16
	}
	s.number, err = strconv.ParseUint(distance, base, 63)
	if err != nil || s.name == "" {
		return syntaxf("%s is not a function and a distance into it, as in main+0x10", text)
	}
	return nil
}

func (s *siteSyntax) isGlob() bool { return glob.Is(s.name) }

func isHex(text string) bool    { return strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X") }
func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// parseHex insists on 0x: tools print offsets in hexadecimal without it, so bare digits could be either.
func parseHex(text, want string) (uint64, error) {
	if isHex(text) {
		if n, err := strconv.ParseUint(text[2:], 16, 64); err == nil {
			return n, nil
		}
	}
	return 0, syntaxf("%q is not a hexadecimal number starting with 0x; write %s", text, want)
}
