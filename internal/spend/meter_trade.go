package spend

import (
	"context"
	"maps"
	"time"

	"tradewind/internal/routing"
)

const (
	// tradesUntilSilent is when a replica's requests in flight stop counting. Its spend never does.
	tradesUntilSilent = 8
	// longestUnsaved bounds a post while no keeper answers.
	longestUnsaved = 7 * 24 * time.Hour
)

// Trade publishes this replica's spend and takes in the others'.
func (m *Meter) Trade(ctx context.Context) error { return m.trade(ctx, false) }

func (m *Meter) trade(ctx context.Context, last bool) error {
	m.trading.Lock()
	defer m.trading.Unlock()
	own, sheets, fleet := m.draft(last)
	for hour, s := range sheets {
		own.Pages.put(hour, m.board.self, s.pack())
	}
	if fleet == "" || last && len(own.Pages) == 0 {
		return nil
	}
	read, err := m.board.exchange(ctx, fleet, encode(own))

	m.open.merge(own.Pages)
	var saved Hour
	replicas, inFlight := 1, amounts{}
	for _, peer := range m.board.members {
		if peer.silence == 0 {
			m.open.merge(peer.Pages)
		}
		saved = max(saved, peer.Saved[m.board.self])
		if peer.Beat > 0 && peer.silence < tradesUntilSilent {
			replicas++
			inFlight.add(peer.InFlight)
		}
	}
	m.absorb(saved, replicas, inFlight, read && err == nil)
	return err
}

// draft copies what is to be posted, so that no request waits while it is encoded.
func (m *Meter) draft(last bool) (own post, sheets map[Hour]sheet, fleet string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hour = max(m.hour, HourOf(m.clock()))
	m.expireHolds()
	own = post{Format: postFormat, Hour: m.hour, Pages: ledger{}, InFlight: amounts{}}
	sheets = map[Hour]sheet{}
	for hour, s := range m.own {
		sheets[hour] = maps.Clone(s)
	}
	m.beat++
	for id, a := range m.accounts {
		if a.held > 0 {
			own.InFlight[id] = a.held
		}
		if a.budget.Caps() && !last {
			own.Beat = m.beat
		}
	}
	return own, sheets, m.fleet
}

func (m *Meter) absorb(saved Hour, replicas int, inFlight amounts, shared bool) {
	m.mu.Lock()
	now, closed, periods := m.clock(), HourOf(m.statement.Closed), m.periods
	m.mu.Unlock()

	m.open.dropBefore(max(closed, HourOf(now.Add(-Retention))))
	open := map[routing.Period]spending{}
	for period := range periods {
		open[period] = m.open.sumInto(newSpending(), HourOf(period.Start(now)), HourOf(period.End(now)))
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	for hour, s := range m.own {
		if hour < max(saved, HourOf(now.Add(-longestUnsaved))) {
			m.retired.add(s)
			delete(m.own, hour)
		}
	}
	// A newer statement may have closed some of the hours that were summed.
	sameStatement := closed == HourOf(m.statement.Closed)
	for id, a := range m.accounts {
		if sameStatement {
			a.learn(open[a.budget.Per].of(id), now)
		}
		if shared {
			a.traded(inFlight[id])
		}
	}
	if shared {
		m.replicas = replicas
	}
}
