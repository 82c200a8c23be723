// Package prices brings prices to the routing record: from the config, from a URL, and from the models.dev catalogue.
package prices

import (
	"tradewind/internal/config"
	"tradewind/internal/routing"
)

// Apply sets the prices in a linked record that was built from cfg. list, which may be nil, overrides the config.
func Apply(record *routing.Record, cfg *config.Config, list config.PriceList) {
	for name, model := range cfg.Models {
		for _, written := range model.Targets {
			target := record.Targets()[routing.TargetID(name, written.Backend, written.Model)]
			if target == nil {
				continue
			}
			listed, _ := list.For(name, written)
			target.Price, target.TimedPrices = listed.Over(written.Tariff).Resolve()
			if target.Backend.Region == record.Region {
				target.Price.Transfer = 0
				for i := range target.TimedPrices {
					target.TimedPrices[i].Price.Transfer = 0
				}
			}
		}
	}
}
