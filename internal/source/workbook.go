package source

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/permille/permille/internal/fault"
)

const (
	maxWorkbookColumns = 1000
	maxInMemoryBytes   = 64 << 20
	// A workbook's XML is several times longer than the same table as text.
	xmlBytesPerByte = 8
)

// readWorkbook reads the one visible sheet that has the header. It takes cells as they are stored, not as they are shown.
func (s *sheet) readWorkbook(file io.Reader) error {
	data, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	book, err := openWorkbook(data, xmlBytesPerByte*s.MaxBytes)
	if err != nil {
		return fmt.Errorf("it cannot be read as an Excel workbook: %w", err)
	}
	defer book.Close()
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return err
	}
	s.workbook, s.from1904 = true, properties.Date1904 != nil && *properties.Date1904
	var found string
	for _, name := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(name); !visible {
			continue
		}
		s.header = nil
		err := eachWorkbookRow(book, name, func(number int, cells []string) error {
			switch {
			case s.header != nil:
				return s.readRow(number, cells)
			case !s.isHeader(cells) && number >= headerSearchLines:
				return io.EOF
			case !s.isHeader(cells):
				return nil
			case found != "":
				return fmt.Errorf("its sheets %s and %s both have a header; hide one, or save them apart", fault.Quote(found), fault.Quote(name))
			}
			found = name
			return s.bind(withoutBlankEnd(cells, 0))
		})
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	if found == "" {
		return s.errNoHeader()
	}
	return nil
}

// openWorkbook first looks at the sizes of the parts, since excelize keeps all but the cells in memory.
func openWorkbook(data []byte, maxBytes int64) (*excelize.File, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	var cells, others uint64
	for _, part := range archive.File {
		if size := min(part.UncompressedSize64, 1<<40); strings.HasPrefix(part.Name, "xl/worksheets/sheet") || part.Name == "xl/sharedStrings.xml" {
			cells += size
		} else {
			others += size
		}
	}
	if cells > uint64(maxBytes) || others > maxInMemoryBytes {
		return nil, fault.New(fault.TooLarge, "it unpacks to over %d MiB of cells, or %d MiB of styles and pictures; save it as CSV UTF-8", maxBytes>>20, maxInMemoryBytes>>20)
	}
	return excelize.OpenReader(bytes.NewReader(data), excelize.Options{RawCellValue: true, UnzipXMLSizeLimit: maxInMemoryBytes})
}

func eachWorkbookRow(book *excelize.File, name string, read func(number int, cells []string) error) error {
	rows, err := book.Rows(name)
	if err != nil {
		return err
	}
	defer rows.Close()
	for number := 1; rows.Next(); number++ {
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return fmt.Errorf("row %d: %w", number, err)
		} else if len(cells) > maxWorkbookColumns || number > excelize.TotalRows {
			return fault.New(fault.TooLarge, "row %d is outside the %d columns and %d rows that are read", number, maxWorkbookColumns, excelize.TotalRows)
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if err := read(number, cells); err != nil {
			return err
		}
	}
	return rows.Error()
}
