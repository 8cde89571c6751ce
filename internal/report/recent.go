package report

import (
	"slices"
)

// Keep appends to a list that holds at most so many items. When it is full, the oldest
// item of the largest group goes, so a loud group cannot push out a quiet one.
func Keep[T any](list []T, item T, most int, group func(T) string) []T {
	list = append(list, item)
	if len(list) <= most {
		return list
	}
	sizes, largest := map[string]int{}, 0
	for _, item := range list {
		sizes[group(item)]++
		largest = max(largest, sizes[group(item)])
	}
	i := slices.IndexFunc(list, func(item T) bool { return sizes[group(item)] == largest })
	return slices.Delete(list, i, i+1)
}
