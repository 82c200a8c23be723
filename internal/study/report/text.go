package report

import (
	"io"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"tradewind/internal/study"
)

const (
	pageWidth = 80
	columnGap = "  "
	// leastNameWidth keeps the first column readable beside figures of any size.
	leastNameWidth = 10
)

// textPage is blocks of text with an empty line between them.
type textPage struct{ blocks []string }

// newTextPage begins with what was simulated.
func newTextPage(s *study.Study) *textPage {
	page := new(textPage)
	page.paragraph(premises(s)...)
	page.table(backendsGrid(s))
	page.paragraph(assumptions(s)...)
	return page
}

func (p *textPage) paragraph(sentences ...string) {
	var lines []string
	for _, sentence := range sentences {
		lines = append(lines, text.WrapSoft(sentence, pageWidth))
	}
	if lines != nil {
		p.blocks = append(p.blocks, strings.Join(lines, "\n"))
	}
}

// table aligns figures to the right, and wraps the names in the first column into the room that is left.
func (p *textPage) table(rows grid) {
	writer := table.NewWriter()
	writer.SetStyle(table.Style{Box: table.BoxStyle{PaddingRight: columnGap}})
	widths := make([]int, len(rows[0]))
	for _, cells := range rows {
		var row table.Row
		for i, cell := range cells {
			row, widths[i] = append(row, cell), max(widths[i], text.StringWidthWithoutEscSequences(cell))
		}
		writer.AppendRow(row)
	}
	room := pageWidth
	var columns []table.ColumnConfig
	for i := 1; i < len(widths); i++ {
		room, columns = room-widths[i]-len(columnGap), append(columns, table.ColumnConfig{Number: i + 1, Align: text.AlignRight})
	}
	writer.SetColumnConfigs(append(columns, table.ColumnConfig{Number: 1, WidthMax: max(room, leastNameWidth)}))
	p.blocks = append(p.blocks, writer.Render())
}

func (p *textPage) writeTo(out io.Writer) error {
	var trimmed strings.Builder
	for line := range strings.Lines(strings.Join(p.blocks, "\n\n")) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := io.WriteString(out, trimmed.String())
	return err
}
