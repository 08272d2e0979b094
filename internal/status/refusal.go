package status

import "time"

// A Refusal is a request that the sidecar has refused, once or many times for the same cause.
// Its texts are those of the last time. They are cut to a bound, and have no control characters.
type Refusal struct {
	// Request is the method and the path, without the query. It is empty if the request could not be read.
	Request string `json:"request"`
	// Route and Reason are the labels of the metrics, and Status is the answer's.
	Route  string `json:"route"`
	Reason string `json:"reason"`
	Status int    `json:"status"`
	// Cause names what was asked for and why it was refused, and Next says what to do. Both are whole sentences.
	Cause string    `json:"cause"`
	Next  string    `json:"next"`
	Count int64     `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}
