package config

import "tradewind/internal/routing"

// countKind has no 0, which could be read as either "none allowed" or "no limit".
var countKind = integer(1, 2_000_000_000)

var limitsKind = object("limits",
	optional("concurrency", "Requests in flight at once, over the whole fleet.",
		countKind, func(l *routing.Limits) *int { return &l.Concurrency }),
	optional("rpm", "Requests a minute, over the whole fleet.",
		countKind, func(l *routing.Limits) *int { return &l.RPM }),
	optional("tpm", "Input and output tokens a minute, over the whole fleet.",
		countKind, func(l *routing.Limits) *int { return &l.TPM }),
)
