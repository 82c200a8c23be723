package overrides

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"tradewind/internal/admin"
	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

const maxListed = 8

// checkEffect judges an order by the record that it would lead to. Only a disable may leave a model with nothing:
// it is the operator's last resort, while a drain with no receiver would never end.
func checkEffect(subject Override, after *routing.Record) (warnings []string, err error) {
	if subject.Kind == "" {
		return nil, nil
	}
	var stranded, unweighted, cutOff []string
	for _, target := range subject.targetsIn(after) {
		model, name := target.Model, string(target.Model.Name)
		switch {
		case subject.Kind == Weight && model.Strategy != routing.Weighted:
			unweighted = append(unweighted, name)
		case subject.Kind == Weight && target.Weight > 0:
		case !isServed(model, routing.Access{Scope: routing.Global}):
			stranded = append(stranded, name)
		default:
			cutOff = append(cutOff, tenantsCutOff(after, target)...)
		}
	}

	if len(stranded) > 0 && subject.Kind != Disable {
		return nil, admin.Refuse(http.StatusConflict, "that would leave no other target for %s; to take %s out even so, use disable",
			few(stranded), subject.Backend)
	}
	for _, w := range []struct {
		names []string
		text  string
	}{
		{stranded, "no target that is in service and not draining is left for %s"},
		{cutOff, "no target within the tenant's scope and compliance is left for %s"},
		{unweighted, "the strategy of %s is not weighted, so there the weight counts only while no extproc is up"},
	} {
		if len(w.names) > 0 {
			warnings = append(warnings, fmt.Sprintf(w.text, few(w.names)))
		}
	}
	return warnings, nil
}

func isServed(model *routing.Model, access routing.Access) bool {
	return slices.ContainsFunc(model.Targets, func(t *routing.Target) bool { return t.Backend.Drain == nil && mayServe(t, access) })
}

func mayServe(target *routing.Target, access routing.Access) bool {
	for endpoint := range llm.NumEndpoints {
		if access.Allows(target, endpoint) {
			return true
		}
	}
	return false
}

// tenantsCutOff lists the tenants that could use target if it were in service, and can use no other of its model.
func tenantsCutOff(record *routing.Record, target *routing.Target) (names []string) {
	restored, backend := *target, *target.Backend
	backend.Disabled, backend.Drain, restored.Backend, restored.Weight = false, nil, &backend, 1
	model := string(target.Model.Name)
	for _, name := range slices.Sorted(maps.Keys(record.Tenants)) {
		if access := record.Tenants[name].Access; access.AllowsModel(model) && mayServe(&restored, access) && !isServed(target.Model, access) {
			names = append(names, name+" on "+model)
		}
	}
	return names
}

func few(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}
