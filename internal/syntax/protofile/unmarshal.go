package protofile

import (
	"fmt"

	"google.golang.org/protobuf/proto"
)

// Unmarshal reads bytes into a message whose type was compiled here. For such a
// type the library panics on some damage, such as a map's key that comes again
// with another wire type.
func Unmarshal(options proto.UnmarshalOptions, wire []byte, into proto.Message) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the Protobuf library cannot read these bytes: %v", cause)
		}
	}()
	return options.Unmarshal(wire, into)
}
