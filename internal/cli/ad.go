package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/permille/permille/client"
)

// part names a campaign, or one of its groups or ads.
type part struct {
	Campaign string `arg:""`
	Group    string `filled:"" placeholder:"ID" help:"A group of the campaign."`
	Item     string `filled:"" placeholder:"ID" help:"The item of one of its ads."`
	Creative string `filled:"" placeholder:"ID" help:"The creative of one of its ads."`
	revision
}

func (p *part) isAd() bool { return p.Item != "" || p.Creative != "" }

// Whether a change may create the group or ad that it names.
const (
	mustExist = false
	mayCreate = true
)

// change sets some keys of the part, and leaves the rest of the campaign alone.
func (p *part) change(ctx context.Context, server *client.Client, keys map[string]any, creates bool) error {
	if !creates && (p.isAd() || p.Group != "") {
		if err := p.checkExists(ctx, server); err != nil {
			return err
		}
	}
	if p.isAd() {
		keys["item"], keys["creative"] = p.Item, p.Creative
		keys = map[string]any{"ads": []any{keys}}
	}
	if p.Group != "" {
		keys["id"] = p.Group
		keys = map[string]any{"groups": []any{keys}}
	}
	return p.printChanges(server.UpdateCampaign(ctx, p.Campaign, keys, client.EditOptions{DryRun: p.DryRun, Merge: true}))
}

// checkExists keeps a misspelt id from making a new ad, while the one that was meant goes on spending.
func (p *part) checkExists(ctx context.Context, server *client.Client) error {
	campaign, err := server.Campaign(ctx, p.Campaign)
	if err != nil {
		return err
	}
	isTheAd := func(ad client.Ad) bool { return ad.Item == p.Item && ad.Creative == p.Creative }
	if slices.ContainsFunc(campaign.Groups, func(group client.Group) bool {
		return (p.Group == "" || group.ID == p.Group) && (!p.isAd() || slices.ContainsFunc(group.Ads, isTheAd))
	}) {
		return nil
	}
	return fmt.Errorf("%s has no such group or ad; `permille campaign download` lists those that it has", p.Campaign)
}

var errNoAd = usage("name the ad with --item, --creative or both")

type adCommand struct {
	Set    adSetCommand    `cmd:"" existing:"" help:"Add an ad, or change some of its keys."`
	Remove adRemoveCommand `cmd:"" existing:"" help:"Remove an ad. Its past events stay in the reports."`
}

type adSetCommand struct {
	part
	settings
}

func (s *adSetCommand) Run(ctx context.Context, server *client.Client) error {
	keys, err := s.body()
	if err != nil {
		return err
	} else if !s.isAd() {
		return errNoAd
	}
	return s.change(ctx, server, keys, mayCreate)
}

type adRemoveCommand struct{ part }

func (r *adRemoveCommand) Run(ctx context.Context, server *client.Client) error {
	if !r.isAd() {
		return errNoAd
	}
	return r.change(ctx, server, map[string]any{"remove": true}, mustExist)
}

type keywordCommand struct {
	Add    keywordAddCommand    `cmd:"" existing:"" help:"Add keywords to an ad or change their premium, or add negatives."`
	Remove keywordRemoveCommand `cmd:"" existing:"" help:"Remove keywords or negatives."`
}

// terms are some keywords of an ad, or some negatives of a campaign or a group.
type terms struct {
	part
	Texts    []string `arg:"" name:"text"`
	Match    string   `enum:",broad,phrase,exact" default:"" help:"broad, phrase or exact (default: broad, or phrase for a negative)."`
	Negative bool     `help:"They are negatives, of the campaign or of --group."`
}

func (t *terms) send(ctx context.Context, server *client.Client, template client.Keyword) error {
	key := "keywords"
	switch {
	case t.Negative && t.isAd():
		return usage("a negative belongs to a campaign or a group, not to an ad")
	case t.Negative:
		key = "negatives"
	case !t.isAd():
		return errNoAd
	}
	var list []client.Keyword
	for _, text := range t.Texts {
		template.Text, template.Match = text, t.Match
		list = append(list, template)
	}
	return t.change(ctx, server, map[string]any{key: list}, mustExist)
}

type keywordAddCommand struct {
	terms
	Premium string `filled:"" placeholder:"AMOUNT" help:"What they add to the ad's bid."`
}

func (a *keywordAddCommand) Run(ctx context.Context, server *client.Client) error {
	return a.send(ctx, server, client.Keyword{Premium: client.Amount(a.Premium)})
}

type keywordRemoveCommand struct{ terms }

func (r *keywordRemoveCommand) Run(ctx context.Context, server *client.Client) error {
	return r.send(ctx, server, client.Keyword{Remove: true})
}
