package auction

import (
	"math"
	"sync/atomic"

	"github.com/permille/permille/internal/money"
)

// Weight turns a bid into what an impression is expected to earn, in billionths. For cpc it is the click rate.
type Weight uint32

const (
	wholeWeight = 1e9
	cpmWeight   = wholeWeight / 1000
)

// Fraction is the weight as a number.
func (w Weight) Fraction() float64 { return float64(w) / wholeWeight }

// score only orders ads. Equal products round alike, so ties stay ties; prices are worked out in integers.
func (w Weight) score(bid money.Micros) float64 { return float64(bid) * float64(w) }

// history is an ad's valid impressions and clicks, or everyone's. The older count for less.
type history struct{ packed atomic.Uint64 }

// counts gives no more clicks than impressions: a shop that reports only clicks has no rates to tell.
func (h *history) counts() (impressions, clicks float64) {
	packed := h.packed.Load()
	return float64(packed >> 32), float64(min(uint32(packed), uint32(packed>>32)))
}

func (h *history) add(impressions, clicks, memory uint64) {
	for {
		old := h.packed.Load()
		shown, clicked := old>>32+impressions, uint64(uint32(old))+clicks
		for max(shown, clicked) > memory {
			shown, clicked = shown/2, clicked/2
		}
		if h.packed.CompareAndSwap(old, shown<<32|clicked) {
			return
		}
	}
}

const (
	adMemory       = 100_000 // impressions
	platformMemory = 100 * adMemory

	firstGuess       = 0.02
	leastImpressions = 1000 // before the platform's own rate replaces the guess, and exploration starts
	// smoothingClicks is how many clicks at the platform's rate every ad starts with.
	smoothingClicks = 5
)

// average is the platform's click rate.
type average struct {
	history
	published atomic.Uint64 // a float's bits, or 0
}

// add moves the published rate only in steps, since each step has every long list ranked again.
func (a *average) add(impressions, clicks uint64) {
	a.history.add(impressions, clicks, platformMemory)
	shown, clicked := a.counts()
	rate, published := (clicked+firstGuess*leastImpressions)/(shown+leastImpressions), math.Float64frombits(a.published.Load())
	if shown >= leastImpressions && math.Abs(rate-published) > published/10 {
		a.published.Store(math.Float64bits(rate))
	}
}

// rates is how one auction predicts clicks.
type rates struct {
	prior   float64
	explore bool
}

func (a *average) rates(explore bool) rates {
	if bits := a.published.Load(); bits != 0 {
		return rates{math.Float64frombits(bits), explore}
	}
	return rates{prior: firstGuess}
}

// predict smooths an ad's history towards the platform's rate. Exploring adds two standard errors.
func (r rates) predict(h *history) float64 {
	impressions, clicks := h.counts()
	clicks += smoothingClicks
	rate := clicks / (impressions + smoothingClicks/r.prior)
	if r.explore {
		rate += 2 * rate / math.Sqrt(clicks)
	}
	return min(rate, 1)
}
