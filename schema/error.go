package schema

import "fmt"

// The registry's error codes that schemacar gives or acts on.
const (
	CodeSubjectNotFound = 40401
	CodeVersionNotFound = 40402
	CodeSchemaNotFound  = 40403
	CodeNoSubjectConfig = 40408
	CodeInvalidSchema   = 42201
	CodeInvalidVersion  = 42202
	CodeNotPermitted    = 42205
	CodeUnavailable     = 50301
)

// An Error is a refusal in the registry's JSON shape.
type Error struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (error_code %d)", e.Message, e.Code) }

// Status returns the HTTP status, which is the code's first three digits.
func (e *Error) Status() int {
	status := e.Code
	for status >= 1000 {
		status /= 10
	}
	return status
}
