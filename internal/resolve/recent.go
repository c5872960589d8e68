package resolve

import (
	"math/bits"
	"slices"
)

const recentBits = 14

// recentLocations stands in front of the locationTable and holds the latest key
// of each hash. It is small enough to stay in the processor's cache, which the
// table does not, and answers for most frames.
type recentLocations struct {
	slots  [1 << recentBits]locationSlot
	missed []int32
	warm   int32 // a sum of no meaning, for loads that only fill the cache
}

// find sets the locations of the keys that it has, and returns the indexes of
// the others. No branch in it depends on which those are.
//
//go:noinline
func (c *recentLocations) find(locations []int32, keys []locationKey, missed []int32) []int32 {
	n, slots := uint64(0), &c.slots
	locations = locations[:len(keys)]
	for i := range keys {
		k := &keys[i]
		s := &slots[k.hash()>>(64-recentBits)]
		_, differs := bits.Sub64(0, s.offset^k.offset|uint64(s.object^k.object), 0)
		locations[i], missed[n] = s.location, int32(i)
		n += differs
	}
	return missed[:n]
}

func newRecentLocations() *recentLocations {
	c := &recentLocations{}
	for i := range c.slots { // every slot is always true
		c.slots[i] = locationSlot{Unknown, noObject, Unknown}
	}
	return c
}

func (r *Resolver) appendLocations(dst []int32, keys []locationKey) []int32 {
	c, t := r.recent, &r.locations
	dst, c.missed = slices.Grow(dst, len(keys))[:len(dst)+len(keys)], slices.Grow(c.missed, len(keys))
	added := dst[len(dst)-len(keys):]
	missed, warm := c.find(added, keys, c.missed[:len(keys)]), c.warm
	for _, i := range missed {
		warm += t.slots[keys[i].hash()>>(t.shift&63)].location
	}
	c.warm = warm
	for _, i := range missed {
		k := keys[i]
		added[i] = r.location(k)
		c.slots[k.hash()>>(64-recentBits)] = locationSlot{k.offset, k.object, added[i]}
	}
	return dst
}
