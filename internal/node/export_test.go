package node

import "github.com/permille/permille/internal/warehouse"

func (n *Node) View() warehouse.View { return n.warehouse.View() }
