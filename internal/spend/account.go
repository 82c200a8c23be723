package spend

import (
	"net/http"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

const (
	// maxThrift is where the weight of price outweighs all else that a strategy compares.
	maxThrift = 10
	// blindTrades is how many trades it takes for an admission to be known to every replica, and for theirs
	// of the same moment to be known here.
	blindTrades = 5
)

// account is one budget as one replica sees it.
type account struct {
	id     routing.Account
	budget routing.Budget
	limit  Amount
	// start and end bound the current window.
	start, end time.Time
	// stated is xds's balance as of statedAt, which may lie in another window.
	stated   routing.Balance
	statedAt time.Time

	// spent is the most that is known to have been spent in the window. It never falls, so a flush frees nothing.
	spent Amount
	// held and peersHeld are the expected cost of the requests in flight here and elsewhere.
	held, peersHeld Amount
	// admitted is the expected cost of this replica's latest requests, by the trade that they followed, newest first.
	admitted [blindTrades]Amount
}

func (a *account) follow(budget routing.Budget, statement *routing.Statement, now time.Time) {
	if budget.Per != a.budget.Per {
		a.end = time.Time{}
	}
	a.budget, a.limit, a.stated, a.statedAt = budget, Dollars(budget.USD), statement.Balances[a.id], statement.At
	a.roll(now)
	a.spent = max(a.spent, Amount(a.balance().Total))
}

// roll starts a new window when it is due. Requests in flight stay held, since they will be charged in it.
func (a *account) roll(now time.Time) {
	if !now.Before(a.end) {
		a.start, a.end = a.budget.Per.Start(now), a.budget.Per.End(now)
		a.spent = Amount(a.balance().Total)
	}
}

func (a *account) balance() routing.Balance {
	if a.statedAt.Before(a.start) || !a.statedAt.Before(a.end) {
		return routing.Balance{}
	}
	return a.stated
}

func (a *account) charge(cost Amount, now time.Time) {
	a.roll(now)
	a.spent = plus(a.spent, cost)
}

// learn takes the fleet's spend in the open hours of the window that holds now.
func (a *account) learn(open Amount, now time.Time) {
	if a.roll(now); !now.Before(a.start) {
		a.spent = max(a.spent, plus(Amount(a.balance().Closed), open))
	}
}

// traded is not called while the store is away, which keeps each replica to its share for as long as that lasts.
func (a *account) traded(peersHeld Amount) {
	a.peersHeld = peersHeld
	copy(a.admitted[1:], a.admitted[:])
	a.admitted[0] = 0
}

// thrift is the part of the window that is left over the part of the budget that is, so 1 or less on pace.
func (a *account) thrift(now time.Time) float64 {
	if a.spent >= a.limit {
		return maxThrift
	}
	timeLeft := float64(a.end.Sub(now)) / float64(a.end.Sub(a.start))
	return max(timeLeft/(1-float64(a.spent)/float64(a.limit)), 1)
}

// refusal is nil while there is room. A replica can't ask the others, so it takes each of them to have just
// admitted as much as it has.
func (a *account) refusal(replicas int) *llm.Error {
	if !a.budget.Caps() {
		return nil
	}
	if a.spent >= a.limit {
		return llm.Errorf(http.StatusPaymentRequired, llm.CodeBudgetExhausted,
			"The budget of %s for this %s is spent. It resets at %s.", a.id, a.budget.Per, a.end.Format(time.RFC3339))
	}
	committed := float64(a.spent) + float64(a.held) + float64(a.peersHeld)
	for _, amount := range a.admitted {
		committed += float64(amount) * float64(replicas-1)
	}
	if committed < float64(a.limit) {
		return nil
	}
	refusal := llm.Errorf(http.StatusTooManyRequests, llm.CodeRateLimited,
		"Requests in flight are expected to use what is left of the budget of %s for this %s.", a.id, a.budget.Per)
	refusal.RetryAfter = time.Second
	return refusal
}
