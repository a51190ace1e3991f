import { LIMITS } from '../../base/limits.js'
import {
  ARRAY,
  BYTES,
  CborReader,
  Malformed,
  MAP,
  NEGATIVE,
  simpleValue,
  spells,
  TAG,
  TEXT,
  UINT,
} from './cbor.js'
import { formatCid } from '../cid.js'

/** A link counts as its CID. An object, bytes or an empty array is there but has no value: undefined. */
export type Scalar = string | number | boolean | null | undefined

/** A dotted path into records, followed in their bytes. That saves decoding the other fields. */
export class FieldPath {
  /** Each step with one character for each of its UTF-8 bytes. */
  readonly #names: string[]
  readonly #indexes: number[]

  constructor(steps: readonly string[]) {
    this.#names = steps.map((step) => Buffer.from(step).toString('latin1'))
    this.#indexes = steps.map((step) => (/^\d+$/.test(step) ? +step : -1))
  }

  /** Every value at the path. An array stands for each of its elements, unless a step is an index. */
  values(block: Buffer): Scalar[] {
    const found: Scalar[] = []
    tolerantly(() => this.#follow(new CborReader(block), 0, 0, found))
    return found
  }

  #follow(reader: CborReader, step: number, arrays: number, found: Scalar[]): void {
    const start = reader.position
    const major = reader.head()
    const { argument, bytes } = reader
    const arrived = step === this.#names.length

    if (major === MAP && !arrived) {
      for (let i = 0; i < argument; i++) {
        const length = reader.expect(TEXT, 'a field name')
        if (!spells(bytes, reader.take(length), length, this.#names[step])) reader.skip()
        // Outside arrays, nothing after the field matters.
        else if (arrays === 0) return this.#follow(reader, step + 1, arrays, found)
        else this.#follow(reader, step + 1, arrays, found)
      }
    } else if (major === ARRAY && argument > 0 && arrays < LIMITS.nesting) {
      const index = arrived ? -1 : this.#indexes[step]
      for (let i = 0; i < argument; i++) {
        if (index < 0 || index === i) this.#follow(reader, index < 0 ? step : step + 1, arrays + 1, found)
        else reader.skip()
      }
    } else if (
      major === TAG &&
      (arrived || (step === this.#names.length - 1 && this.#names[step] === '$link'))
    ) {
      found.push(formatCid(bytes.subarray(reader.link(), reader.position)))
    } else {
      const content = reader.position
      reader.position = start
      reader.skip()
      if (!arrived) return
      if (major === TEXT) found.push(bytes.toString('utf8', content, reader.position))
      else if (major === UINT || major === NEGATIVE) found.push(major === UINT ? argument : -1 - argument)
      else {
        found.push(
          major === MAP || major === ARRAY || major === BYTES ? undefined : simpleValue(bytes, start),
        )
      }
    }
  }
}

/** Whether a string in the record, other than the name of a field, contains `text`. */
export function containsText(block: Buffer, text: Buffer): boolean {
  let hit = block.indexOf(text)
  if (hit < 0) return false
  const reader = new CborReader(block)
  const search = (): boolean => {
    // Items left in each open container. A map's count is negative, and even before a name.
    for (const open = [1]; open.length > 0 && hit >= 0;) {
      const left = open.pop()!
      if (Math.abs(left) > 1) open.push(left - Math.sign(left))
      const major = reader.head()
      if (major === TEXT || major === BYTES) {
        const start = reader.take(reader.argument)
        if (hit < start) hit = block.indexOf(text, start)
        const isName = left < 0 && left % 2 === 0
        if (major === TEXT && !isName && hit >= 0 && hit + text.length <= reader.position) return true
      } else if (major === TAG) open.push(1)
      else if (major === ARRAY && reader.argument > 0) open.push(reader.argument)
      else if (major === MAP && reader.argument > 0) open.push(-2 * reader.argument)
    }
    return false
  }
  return tolerantly(search) ?? false
}

/** A record that is not CBOR has no fields to find, and must not stop a search. */
function tolerantly<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch (error) {
    if (error instanceof Malformed) return undefined
    throw error
  }
}
