package envoy

import (
	"fmt"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/weir-go/weir/cmd/weir/internal/envoy/config"
	"github.com/weir-go/weir/cmd/weir/internal/envoy/rls"
)

// conclude fills in what a response says of the whole request. It is over if any
// ordinary descriptor is, or if all those in quota mode are.
func (s *Service) conclude(request *rls.Request, matches []config.Match, response *rls.Response) {
	var refusing, tightest *rls.Status
	quotas, spentQuotas := 0, 0
	for i := range response.Statuses {
		status := &response.Statuses[i]
		if status.Limit == nil {
			continue
		}
		if tightest == nil || status.Remaining < tightest.Remaining {
			tightest = status
		}
		switch over := status.Code == rls.OverLimit; {
		case s.settings.Quota || matches[i].Limit.Quota:
			quotas++
			if over {
				spentQuotas++
			}
		case over:
			refusing = status
		}
	}
	response.Code = rls.OK
	switch over := refusing != nil || quotas > 0 && spentQuotas == quotas; {
	case over && s.settings.Shadow:
		s.stats.globalShadows.Add(1)
	case over:
		response.Code = rls.OverLimit
	}
	if refusing != nil {
		tightest = refusing
	}
	if names := s.settings.Headers; names != nil && tightest != nil {
		for i, value := range [...]int64{int64(tightest.Limit.RequestsPerUnit), int64(tightest.Remaining), tightest.ResetSeconds} {
			response.Headers = append(response.Headers, rls.Entry{Key: names[i], Value: strconv.FormatInt(value, 10)})
		}
	}
	if s.settings.DynamicMetadata {
		response.Metadata = metadataOf(request, matches, response.Statuses)
	}
}

type fields = map[string]*structpb.Value

func metadataOf(request *rls.Request, matches []config.Match, statuses []rls.Status) *structpb.Struct {
	descriptors, merged := new(structpb.ListValue), fields{}
	for i := range request.Descriptors {
		descriptors.Values = append(descriptors.Values, describe(&request.Descriptors[i]))
		if limit := matches[i].Limit; limit != nil && statuses[i].Code == rls.OK {
			merge(merged, limit.Metadata.GetFields())
		}
	}
	all := fields{"domain": structpb.NewStringValue(request.Domain), "descriptors": structpb.NewListValue(descriptors)}
	if request.HitsAddend != 0 {
		all["hitsAddend"] = structpb.NewNumberValue(float64(request.HitsAddend))
	}
	if len(merged) > 0 {
		all["metadata"] = structpb.NewStructValue(&structpb.Struct{Fields: merged})
	}
	return &structpb.Struct{Fields: all}
}

func describe(d *rls.Descriptor) *structpb.Value {
	entries := new(structpb.ListValue)
	for _, e := range d.Entries {
		entries.Values = append(entries.Values, structpb.NewStringValue(e.Key+"="+e.Value))
	}
	all := fields{"entries": structpb.NewListValue(entries)}
	if o := d.Override; o != nil {
		all["limit"] = structpb.NewStringValue(fmt.Sprintf("requests_per_unit:%d unit:%s", o.RequestsPerUnit, o.Unit))
	}
	if d.HitsAddend != nil {
		all["hitsAddend"] = structpb.NewNumberValue(float64(*d.HitsAddend))
	}
	return structpb.NewStructValue(&structpb.Struct{Fields: all})
}

// merge keeps the first value of each field, and merges structs. It shares nothing with from.
func merge(into, from fields) {
	for name, value := range from {
		if had := into[name].GetStructValue(); len(had.GetFields()) > 0 {
			merge(had.Fields, value.GetStructValue().GetFields())
		} else if into[name] == nil || had != nil && value.GetStructValue() != nil {
			into[name] = proto.Clone(value).(*structpb.Value)
		}
	}
}
