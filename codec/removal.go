package codec

import "slices"

// checkRemoval refuses to drop a stored field when that is likely an accident.
func (b *planner) checkRemoval(m match, lost field, path string) error {
	old, now := &b.old.Nodes[m.old], &b.now.Nodes[m.now]
	unexplained := ""
	for i, f := range now.Fields {
		gained := b.now.types[m.now].fields[i]
		if gained.isNew || indexOf(old.Fields, f.Name) >= 0 {
			continue
		}
		unexplained = path + "." + gained.Name
		// An embedded field is renamed along with its type, whatever else changed.
		embedded := gained.Anonymous && b.old.Nodes[lost.Node].Kind == b.now.Nodes[f.Node].Kind
		if embedded || b.similar(lost.Node, f.Node) {
			return refuse(unexplained,
				"it looks like the stored field %s (%s) renamed (tag it `weir:%q` to keep the data, or `weir:\",new\"` to drop it)",
				lost.Name, b.old.describe(lost.Node), lost.Name)
		}
	}
	if unexplained != "" && !shareField(old, now) {
		return refuse(unexplained,
			"its struct keeps no field of the stored %s, so every value would be zero (migrate or drop the state, or tag the field `weir:\",new\"`)",
			b.old.describe(m.old))
	}
	if m.inMapKey {
		return refuse(path+"."+lost.Name, "removing part of a map's key would merge its entries (keep the field, or migrate the state)")
	}
	return nil
}

// similar reports whether stored node i might be node j after a change that
// From accepts.
func (b *planner) similar(i, j int) bool {
	for range maxNodes { // a slice may be its own element
		old, now := &b.old.Nodes[i], &b.now.Nodes[j]
		switch {
		case old.Kind != now.Kind || old.Name != now.Name || old.Len != now.Len:
			return old.Kind.number().widens(now.Kind.number())
		case old.Kind == kindStruct:
			return shareField(old, now) || old.empty() && now.empty()
		case len(old.parts()) == 0:
			return true
		}
		i, j = old.Elem, now.Elem
	}
	return true
}

func shareField(a, b *node) bool {
	return slices.ContainsFunc(a.Fields, func(f field) bool { return indexOf(b.Fields, f.Name) >= 0 })
}
