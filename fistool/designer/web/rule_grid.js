// The rules of two inputs as a table, with a list in each cell.
export default {
  template: `
    <div><table>
      <tr><td></td><td></td><th :colspan="table.columns.length" class="axis">{{ table.across }}</th></tr>
      <tr><td></td><td></td><th v-for="name in table.columns" scope="col" :title="name">{{ name }}</th></tr>
      <tr v-for="(cells, row) in table.cells">
        <th v-if="!row" :rowspan="table.rows.length" class="axis down"><span>{{ table.down }}</span></th>
        <th scope="row" :title="table.rows[row]">{{ table.rows[row] }}</th>
        <td v-for="(cell, column) in cells" class="cell" :style="{ background: cell.tint }" :title="cell.note || cell.text">
          <select
            :aria-label="table.rows[row] + ', ' + table.columns[column]" :disabled="cell.locked"
            @focus="open = cell" @pointerdown="open = cell" @change="choose(row, column, $event.target)"
          >
            <option value="now" selected hidden>{{ cell.text }}</option>
            <template v-if="open == cell || table.terms.length < 30">
              <option value="">–</option>
              <option v-for="(name, term) in table.terms" :value="term">{{ name }}</option>
            </template>
          </select>
        </td>
      </tr>
    </table></div>`,
  props: { table: Object },
  data: () => ({ open: null }),
  methods: {
    choose(row, column, list) {
      this.$emit("choose", { row, column, term: list.value === "" ? null : +list.value });
    },
  },
};
