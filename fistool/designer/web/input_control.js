// An input's field and slider, which follow each other here. The server reads what is typed, and answers with `mark`.
export default {
  template: `
    <div class="input">
      <div class="line">
        <div class="grow name" :title="name">{{ name }}</div>
        <q-input :model-value="text" @update:model-value="typed" :aria-label="name" inputmode="decimal" outlined dense />
      </div>
      <q-slider :model-value="value" @update:model-value="slid" :min="low" :max="high" :step="step" :aria-label="name" class="slider" dense />
      <div class="hint caution">{{ note }}</div>
    </div>`,
  props: { name: String, low: Number, high: Number, step: Number, first: Object },
  data() {
    return { ...this.first };
  },
  methods: {
    typed(text) {
      this.text = text;
      this.$emit("entered", text);
    },
    slid(value) {
      [this.value, this.text, this.note] = [value, String(+value.toPrecision(12)), ""];
      this.$emit("entered", this.text);
    },
    mark(text, value, note) {
      if (text == this.text) [this.value, this.note] = [value, note];
    },
  },
};
