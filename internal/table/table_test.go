package table

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/xuri/excelize/v2"
)

var texts = []string{"=1+1", "-5 off", "9007199254740993", "000123", "12E3", "春\x1b[2J"}

func written(t *testing.T, format string) *bytes.Buffer {
	t.Helper()
	var out bytes.Buffer
	writer, err := New(format, &out, slices.Concat(Texts("campaign"), Of(Money, "spend")))
	for i, amount := range []string{"20.00", "-3.00", "12.50", "0.000001", "", "0.00"} {
		if err == nil {
			err = writer.Write([]string{texts[i], amount})
		}
	}
	if err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	return &out
}

func TestTextStaysTextAndAmountsStayNumbers(t *testing.T) {
	for format, want := range map[string]string{
		"csv": "campaign,spend\n'=1+1,20.00\n'-5 off,-3.00\n9007199254740993,12.50\n000123,0.000001\n12E3,\n春\x1b[2J,0.00\n",
		"json": `[
{"campaign":"=1+1","spend":"20.00"},
{"campaign":"-5 off","spend":"-3.00"},
{"campaign":"9007199254740993","spend":"12.50"},
{"campaign":"000123","spend":"0.000001"},
{"campaign":"12E3","spend":null},
{"campaign":"春\u001b[2J","spend":"0.00"}
]
`,
		"table": `campaign             spend
=1+1                 20.00
-5 off               -3.00
9007199254740993     12.50
000123            0.000001
12E3                     -
春\x1b[2J             0.00
`,
	} {
		if got := written(t, format).String(); got != want {
			t.Errorf("%s:\n%s", format, got)
		}
	}
}

func TestAWorkbookHasTextCellsAndNoFormulas(t *testing.T) {
	file, err := excelize.OpenReader(written(t, "xlsx"), excelize.Options{RawCellValue: true})
	if err != nil {
		t.Fatal(err)
	}
	for i, amount := range []string{"20", "-3", "12.5", "0.000001", ""} {
		name, number := fmt.Sprint("A", i+2), fmt.Sprint("B", i+2)
		text, _ := file.GetCellValue("Sheet1", name)
		textType, _ := file.GetCellType("Sheet1", name)
		formula, _ := file.GetCellFormula("Sheet1", name)
		value, _ := file.GetCellValue("Sheet1", number)
		valueType, _ := file.GetCellType("Sheet1", number)
		if text != texts[i] || textType != excelize.CellTypeInlineString || formula != "" || value != amount || valueType != excelize.CellTypeUnset {
			t.Errorf("row %d: %q (type %d, formula %q), %q (type %d)", i+2, text, textType, formula, value, valueType)
		}
	}
}
