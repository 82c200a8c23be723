package spend

import "tradewind/internal/llm"

// lingerTrades is how long a stream that has ended stays held, for its cost to come round from whichever replica
// Envoy reported it to.
const lingerTrades = 4

// hold is one request's expected cost, which counts against its budgets until the real cost is known.
type hold struct {
	accounts [2]*account
	amount   Amount
	// expires is the beat at which it lapses, or zero while its request runs.
	expires uint64
}

// Check says how far a request should lean to cheaper targets, or why it is refused. It commits nothing.
func (m *Meter) Check(tenant, model string) (thrift float64, refusal *llm.Error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.check(m.accountsOf(tenant, model))
}

func (m *Meter) check(accounts [2]*account) (thrift float64, refusal *llm.Error) {
	thrift = 1
	for _, a := range accounts {
		if a == nil {
			continue
		}
		now := m.clock()
		a.roll(now)
		thrift = min(thrift*a.thrift(now), maxThrift)
		// A spent budget is the better reason, since trying again won't help.
		if own := a.refusal(m.replicas); own != nil && (refusal == nil || refusal.RetryAfter > 0) {
			refusal = own
		}
	}
	return thrift, refusal
}

// Admit gives the bill its ID and holds its expected cost, unless a cap refuses it. Charge or Linger must follow.
func (m *Meter) Admit(bill *Bill) *llm.Error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastID++
	bill.ID = m.lastID
	if Free(bill.Endpoint) {
		return nil
	}
	accounts := m.accountsOf(bill.Tenant, bill.Model)
	if _, refusal := m.check(accounts); refusal != nil {
		return refusal
	}
	amount := m.hold(bill, accounts)
	for _, a := range accounts {
		if a != nil {
			a.admitted[0] = plus(a.admitted[0], amount)
		}
	}
	return nil
}

// Occupy holds the expected cost of a running stream that another replica admitted. Linger must follow.
func (m *Meter) Occupy(bill *Bill) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.settled[bill.ID%rememberedBills] != bill.ID {
		m.release(bill.ID)
		m.hold(bill, m.accountsOf(bill.Tenant, bill.Model))
	}
}

// Linger is for an attempt that is over, or is another replica's now, and whose cost the access log will bring.
func (m *Meter) Linger(id uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if h, held := m.holds[id]; held {
		h.expires = m.beat + lingerTrades
		m.holds[id] = h
	}
}

func (m *Meter) hold(bill *Bill, accounts [2]*account) Amount {
	if accounts == [2]*account{} {
		return 0
	}
	// One request that is expected to cost a fortune must not overflow the sum of them.
	h := hold{accounts: accounts, amount: Dollars(min(bill.Price.Of(bill.Expected), 1e4))}
	m.holds[bill.ID] = h
	h.move(h.amount)
	return h.amount
}

func (h *hold) move(by Amount) {
	for _, a := range h.accounts {
		if a != nil {
			a.held += by
		}
	}
}

func (m *Meter) release(id uint64) {
	if h, held := m.holds[id]; held {
		h.move(-h.amount)
		delete(m.holds, id)
	}
}

func (m *Meter) expireHolds() {
	for id, h := range m.holds {
		if h.expires != 0 && h.expires <= m.beat {
			m.release(id)
		}
	}
}
