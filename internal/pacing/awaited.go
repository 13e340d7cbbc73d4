package pacing

import (
	"math"

	"github.com/permille/permille/internal/calendar"
)

const (
	// clickDelay is how long after its auction a click is taken to arrive, on average.
	clickDelay = 3 * calendar.MinuteMillis
	// ripeDelay is how long it takes before an ad counts as not clicked. It errs on the long side, since
	// a burst of ads whose clicks are still on their way must not pass for ads that nobody clicks.
	ripeDelay = 5 * clickDelay
	// caution is how many standard deviations above the expected cost must fit in what is left.
	caution = 2
)

// fading returns the share of what was on its way that still is, some time later.
func fading(elapsed, delay int64) float64 {
	return math.Exp(-float64(max(elapsed, 0)) / float64(delay))
}

// awaited is what the ads already served may still cost, in micros.
type awaited struct {
	mean, variance float64
	asOf           int64
}

func (a *awaited) age(now int64) {
	if now > a.asOf && a.mean > 0 {
		left := fading(now-a.asOf, clickDelay)
		a.mean, a.variance = a.mean*left, a.variance*left
	}
	a.asOf = max(a.asOf, now)
}

// add counts ads, or if that is negative takes them away, that each cost an amount by some chance.
func (a *awaited) add(ads, cost, chance float64) {
	a.mean = max(a.mean+ads*cost*chance, 0)
	a.variance = max(a.variance+ads*cost*cost*chance*(1-chance), 0)
}

// luck is how far above its mean the cost may well turn out.
func (a *awaited) luck() float64 { return caution * math.Sqrt(a.variance) }

func (a *awaited) atWorst() float64 { return a.mean + a.luck() }

// yield learns what share of a campaign's served ads it pays for.
type yield struct {
	paid, ripe, unripe float64
	charge             float64 // the usual one, of late
	asOf               int64
}

func (y *yield) serve(charge float64) {
	y.unripe++
	y.charge += (charge - y.charge) / min(y.ripe+y.unripe, 20)
}

// chance starts at a guess, which counts as ten ads.
func (y *yield) chance(now int64, guess float64) float64 {
	if now > y.asOf {
		ripened := y.unripe * (1 - fading(now-y.asOf, ripeDelay))
		y.ripe, y.unripe, y.asOf = y.ripe+ripened, y.unripe-ripened, now
	}
	if memory := 10_000.0; y.ripe > memory && y.paid > 100 {
		y.paid, y.ripe = y.paid/2, y.ripe/2
	}
	return min((y.paid+10*guess)/(y.ripe+10), 1)
}
