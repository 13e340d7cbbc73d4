package api

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/platform"
	"github.com/permille/permille/internal/setup"
)

var advertisers = []catalog.Role{catalog.RoleAdvertiser}

type idInput struct {
	ID string `path:"id"`
}

// OfAdvertiser is exported only so that huma can set it where it is embedded.
type OfAdvertiser struct {
	Advertiser string `query:"advertiser" doc:"Only those of this advertiser and its sub-accounts"`
}

type campaignsInput struct {
	OfAdvertiser
	Status string `query:"status" enum:"active,paused,archived"`
	Paging
}

type sheetInput struct {
	OfAdvertiser
	Campaign string `query:"campaign" doc:"Only this campaign"`
	Format   string `query:"format" default:"csv" enum:"csv,xlsx,json,table"`
}

type creativesInput struct {
	OfAdvertiser
	Review string `query:"review" enum:"pending,approved,rejected"`
	Paging
}

type reviewInput struct {
	ID   string `path:"id"`
	Body client.Verdict
}

type productsInput struct {
	Seller string `query:"seller" doc:"Only those that this seller sells"`
	Paging
}

type historyInput struct {
	OfAdvertiser
	Kind string `query:"kind" doc:"Only objects of this kind, such as campaign"`
	ID   string `query:"id" doc:"Only objects with this id"`
	Paging
}

func (s *server) addCatalogRoutes() {
	s.addCampaignRoutes()
	s.addCreativeRoutes()
	s.addProductRoutes()
	s.addPlacementRoutes()

	handle(s, s.operation("GET /v1/history", "list-changes", "List the changes to the catalog, oldest first", readers),
		func(ctx context.Context, caller platform.Caller, in *historyInput) (*client.Page[client.PastChange], error) {
			return s.platform.History(ctx, caller, client.HistoryFilter{Advertiser: in.Advertiser, Kind: in.Kind, ID: in.ID}, platform.Paging(in.Paging))
		})
}

func (s *server) addCampaignRoutes() {
	handle(s, s.operation("GET /v1/campaigns", "list-campaigns", "List campaigns, without their ads", readers),
		func(_ context.Context, caller platform.Caller, in *campaignsInput) (*client.Page[client.ListedCampaign], error) {
			return s.platform.Campaigns(caller, in.Advertiser, in.Status, platform.Paging(in.Paging))
		})

	handle(s, s.operation("GET /v1/campaigns/{id}", "get-campaign", "Get a campaign in full", readers),
		func(_ context.Context, caller platform.Caller, in *idInput) (*client.Campaign, error) {
			return s.platform.Campaign(caller, in.ID)
		})

	handleEdit[client.Campaign](s, s.operation("POST /v1/campaigns", "create-campaign", "Create a campaign", advertisers), s.platform.EditCampaign)
	handleEdit[client.Campaign](s, s.operation("PATCH /v1/campaigns/{id}", "update-campaign", "Change, pause, resume or archive a campaign or its ads", advertisers), s.platform.EditCampaign)

	sheet := s.operation("GET /v1/campaign-sheet", "download-campaigns", "Download campaigns, ads and keywords as a sheet", readers)
	sheet.Responses = map[string]*huma.Response{"200": {Description: "The file"}}
	huma.Register(s.huma, sheet, func(ctx context.Context, in *sheetInput) (*huma.StreamResponse, error) {
		return download("campaigns", in.Format, setup.SheetColumns(), time.Time{}, func(write func([]string) error) error {
			return s.platform.CampaignSheet(callerOf(ctx), in.Advertiser, in.Campaign, write)
		})
	})

	handleRaw(s, s.operation("POST /v1/campaign-sheet", "upload-campaigns", "Make the changes in a sheet: all of them or none", advertisers),
		rawBody{"application/octet-stream", "CSV, TSV or Excel, with the columns of a download", uploadParameters},
		func(w http.ResponseWriter, r *http.Request, query url.Values) (*client.Applied, error) {
			return upload(s, w, r, query, setup.MaxSheetBytes, func(upload setup.Upload) (*client.Applied, error) {
				return s.platform.UploadCampaigns(r.Context(), callerOf(r.Context()), upload, isSet(query, "dry_run"))
			})
		})
}

func (s *server) addCreativeRoutes() {
	handle(s, s.operation("GET /v1/creatives", "list-creatives", "List creatives", advertisers),
		func(_ context.Context, caller platform.Caller, in *creativesInput) (*client.Page[client.Creative], error) {
			return s.platform.Creatives(caller, in.Advertiser, in.Review, platform.Paging(in.Paging))
		})

	handle(s, s.operation("GET /v1/creatives/{id}", "get-creative", "Get a creative", advertisers),
		func(_ context.Context, caller platform.Caller, in *idInput) (*client.Creative, error) {
			return s.platform.Creative(caller, in.ID)
		})

	handleEdit[client.Creative](s, s.operation("POST /v1/creatives", "create-creative", "Create a creative", advertisers), s.platform.EditCreative)
	handleEdit[client.Creative](s, s.operation("PATCH /v1/creatives/{id}", "update-creative", "Change a creative; an advertiser's edit sends it back for review", advertisers), s.platform.EditCreative)

	handle(s, s.operation("POST /v1/creatives/{id}/review", "review-creative", "Approve or reject a creative", adminOnly),
		func(ctx context.Context, caller platform.Caller, in *reviewInput) (*client.Applied, error) {
			return s.platform.ReviewCreative(ctx, caller, in.ID, in.Body)
		})
}

func (s *server) addProductRoutes() {
	keepers := []catalog.Role{catalog.RoleEvents, catalog.RoleAdvertiser}
	handle(s, s.operation("GET /v1/products", "list-products", "List products", keepers),
		func(_ context.Context, caller platform.Caller, in *productsInput) (*client.Page[client.Product], error) {
			return s.platform.Products(caller, in.Seller, platform.Paging(in.Paging))
		})

	handle(s, s.operation("GET /v1/products/{id}", "get-product", "Get a product", keepers),
		func(_ context.Context, caller platform.Caller, in *idInput) (*client.Product, error) {
			return s.platform.Product(caller, in.ID)
		})

	replace := flagParameter("replace", "If true, what the file does not name is no longer sold")
	handleRaw(s, s.operation("POST /v1/products", "upload-products", "Take a feed of products, whole or as changes", senders),
		rawBody{"application/octet-stream", "CSV, TSV, JSON Lines or Excel: id, seller, title, brand, categories, price, image, url, stock, remove", append(slices.Clip(uploadParameters), replace)},
		func(w http.ResponseWriter, r *http.Request, query url.Values) (*client.Applied, error) {
			return upload(s, w, r, query, setup.MaxFeedBytes, func(upload setup.Upload) (*client.Applied, error) {
				return s.platform.UploadProducts(r.Context(), callerOf(r.Context()), upload, isSet(query, "replace"), isSet(query, "dry_run"))
			})
		})
}

func (s *server) addPlacementRoutes() {
	handle(s, s.operation("GET /v1/placements", "list-placements", "List the declared placements", advertisers),
		func(_ context.Context, _ platform.Caller, in *Paging) (*client.Page[client.Placement], error) {
			return s.platform.Placements(platform.Paging(*in))
		})

	handle(s, s.operation("GET /v1/serving", "get-serving", "Say whether all auctions are stopped", advertisers),
		func(context.Context, platform.Caller, *struct{}) (*client.Serving, error) {
			return &client.Serving{Stopped: s.platform.Stopped()}, nil
		})

	for action, summary := range map[string]string{"stop": "Stop", "resume": "Resume"} {
		handle(s, s.operation("POST /v1/serving/"+action, action, summary+" all auctions", adminOnly),
			func(ctx context.Context, caller platform.Caller, _ *struct{}) (*client.Applied, error) {
				return s.platform.Switch(ctx, caller, "", action == "stop")
			})
		handle(s, s.operation("POST /v1/placements/{id}/"+action, action+"-placement", summary+" a placement's auctions", adminOnly),
			func(ctx context.Context, caller platform.Caller, in *idInput) (*client.Applied, error) {
				return s.platform.Switch(ctx, caller, in.ID, action == "stop")
			})
	}
}

// handleEdit adds an operation whose body has an Object's keys. The planner reads it, since a key that
// is null differs from one that is absent.
func handleEdit[Object any](s *server, op huma.Operation, run func(context.Context, platform.Caller, setup.Edit, bool) (*client.Applied, error)) {
	op.RequestBody = &huma.RequestBody{Required: true, Description: "What is left out stays, and null clears a key", Content: jsonContent[Object](s)}
	if strings.Contains(op.Path, "{id}") {
		op.Parameters = []*huma.Param{{Name: "id", In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}}}
	}
	merge := flagParameter("merge", "If true, keywords, categories and negatives that the body does not name stay")
	handleRaw(s, op, rawBody{parameters: []*huma.Param{dryRunParameter, merge}}, func(w http.ResponseWriter, r *http.Request, query url.Values) (*client.Applied, error) {
		body, release, err := s.readBody(w, r, MaxSetupBytes)
		if err != nil {
			return nil, err
		}
		defer release()
		return run(r.Context(), callerOf(r.Context()), setup.Edit{ID: r.PathValue("id"), Body: body, Merge: isSet(query, "merge")}, isSet(query, "dry_run"))
	})
}
