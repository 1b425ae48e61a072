// Where each month's heading and each tile lies. It needs only the counts by month.

const TILE = 160;
export const HEADING = 44;

export class Layout {
  constructor(months, width) {
    this.width = width;
    this.columns = Math.max(3, Math.round(width / TILE));
    this.side = width / this.columns;
    this.height = 0;
    this.months = months.map((month) => {
      const top = this.height;
      this.height += HEADING + Math.ceil(month.count / this.columns) * this.side;
      return { ...month, top };
    });
  }

  // The last month whose `key` is at most `value`, or else the first.
  #find(key, value) {
    let [low, high] = [0, this.months.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.months[middle][key] <= value) low = middle;
      else high = middle - 1;
    }
    return this.months[low];
  }

  monthOf(index) {
    return this.#find("offset", index);
  }

  tile(index) {
    const month = this.monthOf(index);
    const nth = index - month.offset;
    return { left: (nth % this.columns) * this.side, top: month.top + HEADING + Math.floor(nth / this.columns) * this.side };
  }

  // The indexes of the row at this height. A heading belongs to the row under it.
  row(y) {
    const month = this.#find("top", y);
    const row = Math.min(Math.floor((y - month.top - HEADING) / this.side), Math.ceil(month.count / this.columns) - 1);
    const first = month.offset + Math.max(0, row) * this.columns;
    return { first, end: Math.min(first + this.columns, month.offset + month.count) };
  }
}
