// The rules of two inputs as a table, with a list in each cell.
// The keys are handled here, since a browser would change a list's value at every arrow and at every letter.
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export default {
  template: `
    <div><table ref="table">
      <tr>
        <th class="axes">
          <div :title="table.across">{{ table.across }} →</div>
          <div :title="table.down">{{ table.down }} ↓</div>
        </th>
        <th v-for="name in table.columns" scope="col" :title="name">{{ name }}</th>
      </tr>
      <tr v-for="(cells, row) in table.cells">
        <th scope="row" :title="table.rows[row]">{{ table.rows[row] }}</th>
        <td v-for="(cell, column) in cells" class="cell" :style="{ background: cell.tint }" :title="cell.note || cell.text">
          <select
            :aria-label="table.rows[row] + ', ' + table.columns[column]" :disabled="cell.locked"
            :class="{ unknown: isAt(row, column) && typed && !matches.length }"
            @focus="enter(row, column)" @blur="takeTyped" @keydown="key" @mousedown="pressed"
            @change="picked($event.target, row, column)"
          >
            <option value="now" selected hidden>{{ (isAt(row, column) && typed) || cell.text }}</option>
            <template v-if="isAt(row, column)">
              <option v-for="(name, term) in table.terms" :value="term">{{ name }}</option>
              <option value="">–</option>
            </template>
          </select>
        </td>
      </tr>
    </table></div>`,
  props: { first: Object },
  data() {
    return { table: this.first, row: null, column: null, typed: "" };
  },
  computed: {
    // The terms whose names start with what has been typed.
    matches() {
      const start = this.typed.toLowerCase();
      return [...this.table.terms.keys()].filter((term) => this.table.terms[term].toLowerCase().startsWith(start));
    },
  },
  methods: {
    show(table) {
      this.table = table;
    },
    isAt(row, column) {
      return row == this.row && column == this.column;
    },
    enter(row, column) {
      [this.row, this.column] = [row, column];
    },
    // As in a spreadsheet, the first click only selects a cell, so that the keys work from there. The next opens its list.
    pressed(event) {
      if (event.target == document.activeElement || event.target.tagName != "SELECT") return;
      event.preventDefault();
      event.target.focus();
    },
    choose(term, row = this.row, column = this.column) {
      this.typed = "";
      this.$emit("choose", { row, column, term });
    },
    picked(list, row, column) {
      this.choose(list.value === "" ? null : +list.value, row, column);
      list.value = "now";
    },
    // Choose the term that has been typed whole, or the only one that starts so. Other text changes nothing.
    takeTyped() {
      const named = (same) => this.matches.filter((term) => same(this.table.terms[term], this.typed));
      const exact = named((name, typed) => name == typed);
      const whole = named((name, typed) => name.length == typed.length);
      const found = [exact, whole, this.matches].find((terms) => terms.length == 1);
      if (this.typed && found) this.choose(found[0]);
      this.typed = "";
    },
    move([down, across]) {
      let [row, column, list] = [this.row, this.column, null];
      do {
        [row, column] = [row + down, column + across];
        list = this.$refs.table.rows[row + 1]?.cells[column + 1]?.querySelector("select");
      } while (list?.disabled);
      this.takeTyped();
      list?.focus({ preventScroll: true });
      list?.scrollIntoView({ block: "nearest", inline: "nearest" });
    },
    key(event) {
      const { key } = event;
      const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
      const opensList = (key == " " || key == "Enter") && !this.typed;
      if (isShortcut || opensList || key == "Tab" || /^F\d/.test(key)) return;
      event.preventDefault();
      if (key in MOVES) this.move(MOVES[key]);
      else if (key == "Enter") this.takeTyped();
      else if (key == "Escape") this.typed = "";
      else if (key == "Backspace") this.typed = this.typed.slice(0, -1);
      else if (key == "Delete") this.choose(null);
      else if (key.length == 1) {
        this.typed += key;
        const [first, ...others] = this.matches;
        if (!others.length && this.table.terms[first]?.length == this.typed.length) this.takeTyped();
      }
    },
  },
};
