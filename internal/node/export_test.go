package node

import (
	"context"

	"github.com/permille/permille/internal/warehouse"
)

func (n *Node) View() warehouse.View { return n.warehouse.View() }

// RollUp puts every fact into the rollups.
func (n *Node) RollUp(ctx context.Context) error {
	for {
		if rolled, err := n.warehouse.RollUp(ctx, 1); err != nil || rolled == 0 {
			return err
		}
	}
}
