package schema

import "strings"

// DefaultContext is the context of every subject that names no other.
const DefaultContext = "."

// SplitSubject separates ":.context:name" into its context and its name.
// A subject without that prefix is in the default context.
func SplitSubject(subject string) (context, name string) {
	if !strings.HasPrefix(subject, ":.") {
		return DefaultContext, subject
	}
	context, name, _ = strings.Cut(subject[1:], ":")
	return context, name
}

// Qualify returns the one spelling of a subject that is used as a key: bare in
// the default context, ":.context:name" in any other. A subject that names a
// context keeps it; one that does not is placed in the given context.
func Qualify(context, subject string) string {
	if strings.HasPrefix(subject, ":.") {
		own, name := SplitSubject(subject)
		if own != DefaultContext && len(subject) > len(own)+1 {
			return subject
		}
		context, subject = own, name
	}
	if context == DefaultContext {
		return subject
	}
	return ":" + context + ":" + subject
}

// Beside qualifies a name that a subject's reference, alias or answer holds:
// unless it names a context, it is in that subject's.
func Beside(subject, name string) string {
	context, _ := SplitSubject(subject)
	return Qualify(context, name)
}
