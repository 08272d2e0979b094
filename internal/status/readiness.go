package status

import "time"

// A Verdict says whether a new pod would start with the registry down.
type Verdict string

// The verdicts.
const (
	Ready    Verdict = "ready"
	NotReady Verdict = "not_ready"
	Unknown  Verdict = "unknown" // nothing is known to be missing, but the sidecar cannot vouch for all
)

// Readiness is how a new pod, with an empty cache, would fare in an outage that began now.
type Readiness struct {
	Verdict Verdict `json:"verdict"`
	// Requests counts the different ones that this pod has made since Since.
	Requests int       `json:"requests"`
	Since    time.Time `json:"since"`
	// Until is when the first answer that a new pod would get now passes --max-stale. It is zero if none ever does.
	Until time.Time `json:"until,omitzero"`
	// Gaps is empty exactly if the verdict is Ready.
	Gaps []Gap `json:"gaps"`
	// Notes are sentences on what the verdict takes for granted, and on closing the gaps.
	Notes []string `json:"notes"`
}

// A Gap is one reason why a new pod would not start, or why that is unknown.
type Gap struct {
	Cause   string  `json:"cause"` // a fixed word
	Verdict Verdict `json:"verdict"`
	// Why and Next are whole sentences.
	Why  string `json:"why"`
	Next string `json:"next"`
	// Pullable says that `bundle pull --used-by` closes it.
	Pullable bool `json:"pullable"`
	// Count is how many requests or sources it is about, and Examples names the first of them.
	Count    int      `json:"count,omitempty"`
	Examples []string `json:"examples,omitempty"`
}

// A Pin is one that this pod has been given for "latest", and that is below the registry's latest version.
type Pin struct {
	Subject string `json:"subject"`
	Pinned  int    `json:"pinned"`
	Latest  int    `json:"latest"`
}
