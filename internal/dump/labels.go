package dump

import (
	"maps"
	"slices"

	"gostack/internal/profile"
	"gostack/stack"
)

// labelSets has the labelled goroutines of a group, by their labels. The zero value is empty.
type labelSets struct {
	byKey map[string]*stack.LabelSet
}

func (s *labelSets) add(id uint64, labels map[string]string) {
	if len(labels) == 0 {
		return
	}
	if s.byKey == nil {
		s.byKey = map[string]*stack.LabelSet{}
	}
	key := profile.LabelKey(labels)
	if s.byKey[key] == nil {
		s.byKey[key] = &stack.LabelSet{Labels: labels}
	}
	s.byKey[key].IDs = append(s.byKey[key].IDs, id)
}

// split separates the labels that all members of a group have from those that only some have.
func (s *labelSets) split(members int) (common map[string]string, more []stack.LabelSet) {
	common = s.common(members)
	for _, set := range s.byKey {
		own := maps.Clone(set.Labels)
		for key := range common {
			delete(own, key)
		}
		if len(own) > 0 {
			more = append(more, stack.LabelSet{IDs: slices.Sorted(slices.Values(set.IDs)), Labels: own})
		}
	}
	slices.SortFunc(more, func(a, b stack.LabelSet) int { return mostFirst(a.IDs, b.IDs) })
	return common, more
}

func (s *labelSets) common(members int) map[string]string {
	var common map[string]string
	labelled := 0
	for _, set := range s.byKey {
		if labelled == 0 {
			common = maps.Clone(set.Labels)
		}
		labelled += len(set.IDs)
		maps.DeleteFunc(common, func(key, value string) bool {
			other, has := set.Labels[key]
			return !has || other != value
		})
	}
	if labelled < members {
		return nil
	}
	return common
}
