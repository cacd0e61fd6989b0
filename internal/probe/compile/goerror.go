package compile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
)

// textForm says what the Error or String method of a library's type returns. Members are found by name in the
// program's own type data, so a type that a release has changed is shown by its name alone.
type textForm struct {
	typeName string
	// template is the text, with {member} for each member's own. {member:q} is quoted, and {} is the value itself.
	// With a kind, it lists the members that this kind puts together.
	template string
	kind     value.Kind
	// causes are the types whose text is shown for an error inside this one.
	causes []textForm
}

var (
	errnoText = []textForm{{typeName: "syscall.Errno", template: "{}"}}
	// simpleErrors hold no other error whose text is needed. All of them together take three reads.
	simpleErrors = slices.Concat([]textForm{
		{typeName: "*errors.errorString", template: "{s}"},
		{typeName: "*fmt.wrapError", template: "{msg}"},
		{typeName: "*fmt.wrapErrors", template: "{msg}"},
		{typeName: "*github.com/pkg/errors.fundamental", template: "{msg}"},
		{typeName: "context.deadlineExceededError", template: "context deadline exceeded"},
		{typeName: "*internal/poll.DeadlineExceededError", template: "i/o timeout"},
		{typeName: "internal/poll.errNetClosing", template: "use of closed network connection"},
		{typeName: "*net.timeoutError", template: "i/o timeout"},
		{typeName: "net.canceledError", template: "operation was canceled"},
	}, errnoText)
	syscallError   = textForm{typeName: "*os.SyscallError", template: "{Syscall}: {Err}", causes: errnoText}
	wrappingErrors = []textForm{
		// These three have one layout, and so share their reads.
		{typeName: "*io/fs.PathError", template: "{Op} {Path}: {Err}", causes: simpleErrors},
		{typeName: "*net/url.Error", template: "{Op} {URL:q}: {Err}", causes: simpleErrors},
		{typeName: "*strconv.NumError", template: "strconv.{Func}: parsing {Num:q}: {Err}", causes: simpleErrors},
		syscallError,
		// This is what Wrap and Wrapf return.
		{typeName: "*github.com/pkg/errors.withStack", template: "{error}", causes: []textForm{
			{typeName: "*github.com/pkg/errors.withMessage", template: "{msg}: {cause}", causes: simpleErrors},
		}},
		{
			typeName: "*net.OpError", kind: value.NetError, template: "{Op}{Net}{Source}{Addr}{Err}",
			causes: append(slices.Clip(simpleErrors), syscallError),
		},
	}
	networkAddresses = []textForm{
		{typeName: "*net.UnixAddr", template: "{Name}"},
		{typeName: "*net.TCPAddr", kind: value.IPAddress, template: "{IP}{Port}{Zone.len}"},
		{typeName: "*net.UDPAddr", kind: value.IPAddress, template: "{IP}{Port}{Zone.len}"},
	}
)

// innerStringSize is the most that is read of a string in an inner error or an address.
const innerStringSize = 64

// errorText returns the rich form of an error, or nil. Once the hash has shown the type, Go's own guarantees
// hold for the pointers, so no witnesses are paid for.
func (s *valueBuilder) errorText(o object, name *value.Value) *value.Value {
	defer s.reads.trust()()
	forms := simpleErrors
	if s.detail == everything {
		forms = slices.Concat(simpleErrors, wrappingErrors)
	}
	return s.plain().textByType(o, name, forms)
}

// textByType returns the choice among those of the forms that the program has and the event has room for, or nil.
func (s *valueBuilder) textByType(o object, name *value.Value, forms []textForm) *value.Value {
	choice := choiceByType(name)
	for _, form := range forms {
		t, ok := s.compiler.where.GoTypes.Library(form.typeName)
		if !ok || t.Ambiguous {
			continue
		}
		text, fits := s.ifItFits(func() value.Value { return s.message(s.compiler.held(o, t), form, len(o.through)) })
		if fits && text.Kind == value.Message {
			addChoice(choice, uint64(t.Hash), text)
		}
	}
	if len(choice.Members) == 0 {
		return nil
	}
	return choice
}

// message describes the text of o. It is Missing if the type is not as the form expects.
func (s *valueBuilder) message(o object, form textForm, checked int) value.Value {
	var pieces []value.Value
	for rest := form.template; rest != ""; {
		var literal, path string
		var hasMember bool
		literal, rest, hasMember = strings.Cut(rest, "{")
		if literal != "" {
			pieces = append(pieces, value.Value{Kind: value.Literal, Text: literal})
		}
		if !hasMember {
			break
		}
		path, rest, _ = strings.Cut(rest, "}")
		path, isQuoted := strings.CutSuffix(path, ":q")
		member, ok := s.compiler.memberAt(o, path)
		if !ok || isQuoted && member.typ.GoKind != reflect.String {
			return missing(value.UnknownType)
		}
		piece := s.piece(member, form, checked)
		if isQuoted {
			piece = value.Value{Kind: value.Quoted, Members: []value.Value{piece}}
		}
		pieces = append(pieces, piece)
	}
	if form.kind != "" {
		pieces = []value.Value{{Kind: form.kind, Members: pieces}}
	}
	return value.Value{Kind: value.Message, Members: pieces}
}

// piece describes one member of a message.
func (s *valueBuilder) piece(o object, form textForm, checked int) value.Value {
	const ipv6Bytes = 16
	switch {
	case o.typ.GoKind == reflect.Interface && o.typ.Name == "error":
		return s.innerText(o, form.causes, checked)
	case o.typ.GoKind == reflect.Interface:
		return s.innerText(o, networkAddresses, checked)
	case o.typ.GoKind == reflect.Slice:
		return s.withStringSize(ipv6Bytes).extra(o, checked)
	case o.typ.Kind == debuginfo.Int && form.kind == "":
		number := s.extra(o, checked)
		if number.Kind != value.Missing {
			number.Kind = value.Errno
		}
		return number
	case o.typ.Kind == debuginfo.Int || o.typ.GoKind == reflect.String:
		return s.extra(o, checked)
	}
	return missing("of a type that cannot be shown: " + o.typ.Name)
}

// innerText describes an interface inside an error. The hash in its method table spares a read.
func (s *valueBuilder) innerText(o object, forms []textForm, checked int) value.Value {
	way := s.extra(o.part(s.compiler.wordType(), 0), checked)
	v := s.dynamicType(o, s.compiler.tableOf(o))
	if way.Kind == value.Missing {
		return way
	}
	if v.Kind == value.Missing {
		return v
	}
	v.Through = way.Through
	if v.Members[0].Kind == value.TypeName {
		v.Rich = s.withStringSize(min(s.stringSize, innerStringSize)).textByType(o, &v.Members[0], forms)
	}
	return v
}

// memberAt follows members whose names are joined by dots.
func (c *compiler) memberAt(o object, path string) (object, bool) {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		var err error
		o, err = c.selectMember(o, &expr{text: name, operand: &expr{}})
		if err != nil {
			return o, false
		}
	}
	return o, true
}
