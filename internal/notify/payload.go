package notify

import (
	"encoding/json"
	"maps"
	"strings"
)

type object = map[string]any

// payloads make the body for each kind of webhook.
var payloads = map[string]func(*Message) object{Webhook: plainPayload, Slack: slackPayload, WeCom: weComPayload}

const (
	plainRowsBytes = 1_000_000 // leaves the body under 1 MiB, a common limit of servers
	slackTextBytes = 3000      // a section's limit, which Slack counts in characters
	weComTextBytes = 2048
)

func plainPayload(m *Message) object {
	columns, rows, room := []object{}, []json.RawMessage{}, plainRowsBytes
	for _, column := range m.Columns {
		columns = append(columns, object{"name": column.Name, "kind": column.Kind})
	}
	for _, cells := range m.Rows {
		row := object{}
		for i, column := range m.Columns {
			row[column.Name] = column.Value(cells[i])
		}
		encoded, err := json.Marshal(row)
		if room -= len(encoded) + len(","); room < 0 || err != nil {
			break
		}
		rows = append(rows, encoded)
	}
	body := object{"id": m.ID, "title": m.Title, "note": m.Note, "columns": columns, "rows": rows, "total_rows": len(m.Rows), "truncated": len(rows) < len(m.Rows)}
	maps.Copy(body, m.Fields)
	return body
}

// Slack has no escape for the backtick, which would end the block of code.
var slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "ˋ")

func slackPayload(m *Message) object {
	const fence = "```"
	code := fence + m.textWithin(slackTextBytes-2*len(fence), slackEscape) + fence
	return object{
		"text": slackEscape.Replace(m.Title), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
		"blocks": []object{{"type": "section", "text": object{"type": "mrkdwn", "text": code, "verbatim": true}}},
	}
}

// WeCom reads mentions even in plain text, and has no escapes. Its markdown would read more.
var weComEscape = strings.NewReplacer("<", "＜", ">", "＞", "@", "＠")

func weComPayload(m *Message) object {
	return object{"msgtype": "text", "text": object{"content": m.textWithin(weComTextBytes, weComEscape)}}
}
