package rls

import (
	_ "embed"
	"sync"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	_ "google.golang.org/protobuf/types/known/durationpb" // the schema depends on it
	_ "google.golang.org/protobuf/types/known/wrapperspb" // likewise
)

//go:embed schema.txtpb
var schemaText []byte

var schema = sync.OnceValue(func() protoreflect.MessageDescriptors {
	var source descriptorpb.FileDescriptorProto
	if err := prototext.Unmarshal(schemaText, &source); err != nil {
		panic(err)
	}
	file, err := protodesc.NewFile(&source, protoregistry.GlobalFiles)
	if err != nil {
		panic(err)
	}
	return file.Messages()
})

func newMessage(name protoreflect.Name) *dynamicpb.Message {
	return dynamicpb.NewMessage(schema().ByName(name))
}

// UnmarshalJSON reads protobuf's JSON form into an empty request, and refuses unknown fields.
func (r *Request) UnmarshalJSON(text []byte) error {
	message := newMessage("Request")
	if err := protojson.Unmarshal(text, message); err != nil {
		return err
	}
	data, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	return r.Unmarshal(data)
}

// MarshalJSON returns protobuf's JSON form.
func (r *Response) MarshalJSON() ([]byte, error) {
	data, err := r.Marshal()
	if err != nil {
		return nil, err
	}
	message := newMessage("Response")
	if err := proto.Unmarshal(data, message); err != nil {
		return nil, err
	}
	return protojson.Marshal(message)
}
