//go:build !linux

package bundle

import "os"

func dropPages(*os.File) {}
