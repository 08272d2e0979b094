package upstream

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/schemacar/schemacar/schema"
)

// A dialect is the little that this package must know of a registry's API.
type dialect struct {
	// health are calls that cost the registry nothing. A later one is for a registry that lacks the earlier.
	health []string
	// refusal returns an error's body in the API's shape.
	refusal func(status int, message string) []byte
	// read is its reverse. It reports whether the body has that shape, and whether it names something that is missing.
	read func(status int, body []byte) (_ schema.Error, shaped, names bool)
}

var dialects = map[schema.API]dialect{
	schema.Confluent: {[]string{"/schemas/types", "/subjects?limit=1"}, confluentRefusal, readConfluentRefusal},
	schema.Azure:     {[]string{"/$schemaGroups?api-version=2023-07-01"}, azureRefusal, readAzureRefusal},
}

func confluentRefusal(status int, message string) []byte {
	body, _ := json.Marshal(schema.Error{Code: status, Message: message})
	return body
}

// readConfluentRefusal takes a message that is no string, such as Karapace's list of faults, as its JSON.
func readConfluentRefusal(_ int, body []byte) (refusal schema.Error, shaped, names bool) {
	var written struct {
		Code    int             `json:"error_code"`
		Message json.RawMessage `json:"message"`
	}
	if json.Unmarshal(body, &written) != nil {
		return refusal, false, false
	}
	if refusal.Code = written.Code; json.Unmarshal(written.Message, &refusal.Message) != nil {
		refusal.Message = string(written.Message)
	}
	return refusal, refusal.Code != 0, refusal.Code != http.StatusNotFound
}

// azureNotFound is Azure's code for any group, schema, version or ID that it lacks.
const azureNotFound = "ItemNotFound"

// An AzureError is a refusal in Azure's shape.
type AzureError struct {
	Error struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

// NewAzureError returns a refusal with the code that Azure gives with a status.
func NewAzureError(status int, message string) (e AzureError) {
	codes := map[int]string{
		http.StatusUnauthorized: "Unauthorized", http.StatusForbidden: "Forbidden", http.StatusNotFound: azureNotFound,
		http.StatusInternalServerError: "InternalServerError", http.StatusNotImplemented: "NotImplemented", http.StatusServiceUnavailable: "ServiceUnavailable",
	}
	e.Error.Code, e.Error.Message = cmp.Or(codes[status], "InvalidRequest"), message
	return e
}

func azureRefusal(status int, message string) []byte {
	body, _ := json.Marshal(NewAzureError(status, message))
	return body
}

func readAzureRefusal(status int, body []byte) (_ schema.Error, shaped, names bool) {
	var written AzureError
	shaped = json.Unmarshal(body, &written) == nil && written.Error.Code != ""
	return schema.Error{Code: status, Message: written.Error.Message}, shaped, written.Error.Code == azureNotFound
}
