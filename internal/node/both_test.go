package node_test

import (
	"net/url"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/node"
	"github.com/permille/permille/internal/stream/kafka"
	"github.com/permille/permille/internal/testcluster"
)

// TestOnACluster runs other tests again on Kafka and ClickHouse. Between them they should reach every SQL query.
func TestOnACluster(t *testing.T) {
	for _, test := range []func(*testing.T){
		TestClicksThatArriveAtOnceNeverOverspendABudget,
		TestRandomMoneyAgreesWithASimpleModel,
		TestABudgetAtAnyLevelStopsItsAdsAndARefundStartsThem,
		TestCorrectionsFreeTheBudgetsAndFundsThatPaid,
		TestCreditIsSpentLastAndAChargebackStopsTheAds,
		TestWebhooksHearOnceOfMoneyThatRunsOut,
		TestABookedAdWinsAndEachSlotIsChargedCreditedOrReleased,
		TestEveryLevelOfAReportAgrees,
		TestRefundsShowOnTheClicksDayInEveryBreakdown,
		TestARepeatAcrossMidnightIsNotBilledOnceItsDayIsForgotten,
		TestAnAdvertiserSeesOnlyItsOwnTree,
		TestPagesHoldEachItemOnce,
		TestAnAdvertisersSavedReportShowsOnlyItsOwnTree,
		TestAMonthIsInvoicedOnceAndTiesToTheJournal,
		TestABulkRefundIsPreviewedMadeOnceAndUndone,
		TestALineOpensToTheBidsOfItsAuctions,
		TestChannelsAreSettledByTheirTermsAndFrozenOnceApproved,
		TestStatementsAddUpAndClosedOnesNeverChange,
		TestASavedReportGoesOutOnceWhenDueAndOnceAfterAnOutage,
		TestDaysAndHoursAreThoseOfPackageTime,
		TestSumsPast64BitsAndOddTextsAreReportedAsTheyAre,
		TestAFrequencyCapHoldsAcrossARestart,
		TestClickRatesDecideAndOutliveARestartAndAnEdit,
		TestAnAdLeavesAsItsMoneyRunsOutAndComesBackWithMore,
		TestOneServedAdIsBilledOnceWhoeverSendsIt,
		TestALargeChangeHasAShortHistory,
		TestSharesAddUpToTheWholeSale,
		TestIDsThatCollideAcrossAdvertisersStayApart,
		TestTheWindowHoldsBothItsEndsHoweverLateEitherArrives,
		TestAViewCountsOnlyWithNoClickAndAHaloOnlyForItsSeller,
		TestJunkIDsJoinNobody,
		TestTheFunnelAndTheKindsOfSale,
		TestChannelsCountPeople,
		TestSortingTotalsAndComparison,
		TestEveryFigureOpensToEventsThatAddUpToIt,
		TestRollupsNeverChangeAReport,
		TestTheTopOfAReportIsTheStartOfAllOfIt,
		TestExplainShowsWhoSharesAnOrder,
		TestAnInstallWithNoChannelHasThatOfItsLastClick,
		TestATrialOfLinksForetellsTheirImport,
		TestFirstSeenCoversSeededUsersAndOutlivesTheIDsOfEvents,
		TestAudiencesFollowWhatPeopleDo,
		TestDatasetOfPathsGivesThePublishedShares,
		TestDatasetOfAppClicksGivesThePublishedInstalls,
		TestCommissionsFollowTheCredit,
		TestACommissionStopsAtTheBudgetAndABrowsersOrderPaysNone,
		TestLinksJoinAChainUpToALimitAndCanBeUndone,
		TestADevicesHashesAreThatDeviceOnceItHasBeenSeen,
		TestAFrequencyCapCountsAWholePerson,
		TestTheOrderOfArrivalNeverChangesAReport,
		TestOneBrowserNeitherSilencesARivalNorSpoilsItsRate,
		TestAReplayChangesWhatOtherRulesWouldAndARollbackRestoresIt,
		TestAReplayCreditsUnderNewWindowsAndARollbackUnderTheOld,
		TestCorrectionsKeepRefundsAndBudgets,
		TestAFolderGivesEachLineOnce,
		TestARejectIsRetriedOnceAndBilledOnce,
		TestAWrongClockIsCorrectedAndOneWildLineMovesNothing,
		TestALateEventCountsInItsOwnHourAndASilentSourceHoldsReportsBack,
		TestAnOutageFilledFromFilesGivesTheFiguresOfAnUnbrokenRun,
		TestTheAuditStopsFraudAndSparesCrowds,
		TestVerdictsBlocksAndTheDailyCap,
		TestAFindingIsWithdrawnWhenOrdersComeAndNeverMadeAgainstLinkedBuyers,
		TestListsAndOwnRulesRefuseOrOnlyNote,
	} {
		_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name(), ".Test")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func onACluster(t *testing.T) bool { return strings.HasPrefix(t.Name(), "TestOnACluster/") }

func newCluster(t *testing.T) *node.Cluster {
	t.Helper()
	namespace := testcluster.For(t)
	address, err := url.Parse(namespace.ClickHouse)
	if err != nil {
		t.Fatal(err)
	}
	return &node.Cluster{Kafka: kafka.Brokers{Addresses: namespace.Kafka}, ClickHouse: address, Namespace: namespace.Name, Partitions: 4}
}

// settle waits until a node of a cluster has heard what became of all that was acknowledged, as one machine has at once.
func (s *shop) settle() {
	s.t.Helper()
	if s.config.Cluster != nil {
		_, err := s.Report(s.t.Context(), client.ReportRequest{Metrics: []string{"events"}}, "")
		s.check(err)
	}
}
