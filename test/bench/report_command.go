package main

import "fmt"

const reportedVersions = 100_000

// measureReport has much to keep, since the versions of a subject in the corpus lose each other's fields, and each such finding has a witness.
func measureReport(l *lab) error {
	file, err := l.bundle(reportedVersions)
	if err != nil {
		return err
	}
	payload, err := unpackedSize(file)
	if err != nil {
		return err
	}
	c, err := l.costOf(l.binary, "report", "--bundle", file, "--trust", l.path("release.pub"), "--out", "/dev/null")
	if err != nil {
		return err
	}
	l.report.judge(fmt.Sprintf("Peak memory of `report`, %s versions", count(reportedVersions)), "at most 3 times the payload",
		fmt.Sprintf("%s, %.2f times, in %s of CPU time", mebibytes(c.peak), ratio(c.peak, payload), seconds(c.cpu)), c.peak <= 3*payload)
	return nil
}
