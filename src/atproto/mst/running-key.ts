import { wordsOf } from '../../base/byte-source.js'
import { LIMITS } from '../../base/limits.js'
import type { NodeReader } from './node-reader.js'

/** The latest of a run of keys, as bytes. It saves making a string or a view of each. */
export class RunningKey {
  /** How many of its first bytes are those of the key before. */
  shared = 0
  /** -1 before the first key. */
  #length = -1
  readonly #buffer = Buffer.alloc(LIMITS.keyBytes)
  readonly #words = wordsOf(this.#buffer)
  /** One for each length. */
  readonly #views: Buffer[] = []

  /** Valid until the next key. */
  get bytes(): Buffer {
    return (this.#views[this.#length] ??= this.#buffer.subarray(0, this.#length))
  }

  get text(): string | null {
    return this.#length < 0 ? null : this.#buffer.toString('utf8', 0, this.#length)
  }

  /** Whether an entry's key sorts after this one. It also sets `shared`, ready to `become` that key. */
  precedes({ keys, keyBounds }: NodeReader, entry: number): boolean {
    const start = keyBounds[entry]
    const length = keyBounds[entry + 1] - start
    const most = Math.min(this.#length, length)
    const { bytes, words } = keys
    let shared = 0
    while (
      shared + 4 <= most &&
      this.#words.getInt32(shared, true) === words.getInt32(start + shared, true)
    ) {
      shared += 4
    }
    while (shared < most && this.#buffer[shared] === bytes[start + shared]) shared++
    this.shared = shared
    return shared < most ? this.#buffer[shared] < bytes[start + shared] : this.#length < length
  }

  become({ keys, keyBounds }: NodeReader, entry: number): void {
    const start = keyBounds[entry]
    const length = keyBounds[entry + 1] - start
    const buffer = this.#buffer
    const { bytes } = keys
    for (let at = this.shared; at < length; at++) buffer[at] = bytes[start + at]
    this.#length = length
  }
}
