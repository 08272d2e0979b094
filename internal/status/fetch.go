package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const maxSize = 64 << 20

// Fetch reads the status of the sidecar whose admin listener is at a URL.
func Fetch(ctx context.Context, admin string) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var s Status
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(strings.TrimRight(admin, "/"), "/status")+"/status", nil)
	if err != nil || request.URL.Host == "" {
		return s, errors.New("give the admin listener's URL, such as http://127.0.0.1:9081")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return s, err
	}
	defer response.Body.Close()
	if json.NewDecoder(io.LimitReader(response.Body, maxSize)).Decode(&s) != nil || s.Registry == "" {
		return s, fmt.Errorf("%s answered %s, with no sidecar's status; is it the admin listener?", request.URL.Redacted(), response.Status)
	}
	return s, nil
}
