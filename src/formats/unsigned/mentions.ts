import { firstFew } from '../../base/wording.js'

/** Counts things for a note, and keeps only as many as the note names. */
export class Mentions {
  count = 0
  readonly #first: string[] = []

  add(item: string): void {
    if (this.count++ < 3) this.#first.push(item)
  }

  firstFew(): string {
    return firstFew(this.#first, this.count)
  }
}
