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

const oldWorkbook = "\xD0\xCF\x11\xE0"

var errOldWorkbook = errors.New("it is an old .xls workbook, or has a password; save it as .xlsx or CSV UTF-8")

func (s *sheet) readWorkbook(file io.Reader) error {
	book, err := openWorkbook(file, xmlBytesPerByte*s.MaxBytes)
	if err != nil {
		return err
	}
	defer book.Close()
	s.workbook, s.from1904 = true, book.from1904
	found, err := book.read(s.isHeader, func(_ int, cells []string) error { return s.bind(cells) }, s.readRow)
	if err == nil && !found {
		return s.errNoHeader()
	}
	return err
}

type workbook struct {
	*excelize.File
	from1904 bool
}

// read reads the one visible sheet that has the header. It takes cells as they are stored, not as they are shown.
func (book workbook) read(isHeader func([]string) bool, header, row func(number int, cells []string) error) (bool, error) {
	var found string
	var start int
	var names []string
	for _, name := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(name); !visible {
			continue
		}
		err := book.eachRow(name, func(number int, cells []string) error {
			switch {
			case !isHeader(cells) && number < headerSearchLines:
				return nil
			case isHeader(cells) && found != "":
				return fmt.Errorf("its sheets %s and %s both have a header; hide one, or save them apart", fault.Quote(found), fault.Quote(name))
			case isHeader(cells):
				found, start, names = name, number, withoutBlankEnd(cells, 0)
			}
			return io.EOF
		})
		if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
	}
	if found == "" {
		return false, nil
	} else if err := header(start, names); err != nil {
		return true, err
	}
	return true, book.eachRow(found, func(number int, cells []string) error {
		if number <= start {
			return nil
		}
		return row(number, cells)
	})
}

func openWorkbook(file io.Reader, maxBytes int64) (workbook, error) {
	data, err := io.ReadAll(file)
	if err != nil {
		return workbook{}, err
	} else if bytes.HasPrefix(data, []byte(oldWorkbook)) {
		return workbook{}, errOldWorkbook
	}
	book, err := unzipWorkbook(data, maxBytes)
	if err != nil {
		return workbook{}, fmt.Errorf("it cannot be read as an Excel workbook: %w", err)
	}
	properties, err := book.GetWorkbookProps()
	return workbook{book, properties.Date1904 != nil && *properties.Date1904}, err
}

// unzipWorkbook first looks at the sizes of the parts, since excelize keeps all but the cells in memory.
func unzipWorkbook(data []byte, maxBytes int64) (*excelize.File, error) {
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

func (book workbook) eachRow(name string, read func(number int, cells []string) error) error {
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
