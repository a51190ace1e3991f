export const UINT = 0
export const NEGATIVE = 1
export const BYTES = 2
export const TEXT = 3
export const ARRAY = 4
export const MAP = 5
export const TAG = 6
const SIMPLE = 7

export const FALSE = 0xf4
export const TRUE = 0xf5
export const NULL = 0xf6
export const FLOAT = 0xfb
export const LINK_TAG = 42

/** The least argument that needs 1, 2, 4 and 8 bytes. */
const LEAST_FOR_SIZE = [24, 2 ** 8, 2 ** 16, 2 ** 32]

/** Thrown for bytes that are not what their reader expects. Callers turn it into a reason or a fault. */
export class Malformed extends Error {}

// Throwing from a function of its own keeps a caller short enough to be inlined.
function endsEarly(): never {
  throw new Malformed('its CBOR ends early')
}

function hasWrongType(what: string): never {
  throw new Malformed(`${what} has the wrong type`)
}

/** Steps through CBOR in place. Nothing is allocated, and nothing is read past `end`. */
export class CborReader {
  bytes: Buffer
  position: number
  end: number
  /** The value, length or count of the item whose head was read last. */
  argument = 0
  /** False once a head has been longer than it needed to be. */
  shortest = true

  constructor(bytes: Buffer, start = 0, end = bytes.length) {
    this.bytes = bytes
    this.position = start
    this.end = end
  }

  /** Starts on other bytes, which saves a new reader. */
  reset(bytes: Buffer, start: number, end: number): this {
    this.bytes = bytes
    this.position = start
    this.end = end
    this.shortest = true
    return this
  }

  /** Reads the head of an item and returns its major type. */
  head(): number {
    if (this.position >= this.end) endsEarly()
    const first = this.bytes[this.position++]
    const info = first & 31
    if (info < 24) this.argument = info
    else this.#longArgument(info, first >> 5)
    return first >> 5
  }

  #longArgument(info: number, major: number): void {
    if (info > 27) throw new Malformed('it has an item of indefinite length')
    const size = 1 << (info - 24)
    let value = 0
    for (let at = this.take(size); at < this.position; at++) value = value * 256 + this.bytes[at]
    if (major !== SIMPLE && value < LEAST_FOR_SIZE[info - 24]) this.shortest = false
    this.argument = value
  }

  /** Moves past `length` bytes and returns where they start. */
  take(length: number): number {
    const start = this.position
    if (length > this.end - start) endsEarly()
    this.position += length
    return start
  }

  /** Reads a head of the given major type and returns its argument. */
  expect(major: number, what: string): number {
    if (this.head() !== major) hasWrongType(what)
    return this.argument
  }

  /** After the head of a tag: moves past a link and returns where its binary CID starts. */
  link(): number {
    if (this.argument !== LINK_TAG) throw new Malformed(`it has the CBOR tag ${this.argument}`)
    const length = this.expect(BYTES, 'a link')
    const start = this.take(length)
    if (length === 0 || this.bytes[start] !== 0) throw new Malformed('it has a broken link')
    return start + 1
  }

  /** Moves past one whole item, however deep. */
  skip(): void {
    for (let left = 1; left > 0; left--) {
      const major = this.head()
      if (major === BYTES || major === TEXT) this.take(this.argument)
      else if (major === ARRAY) left += this.argument
      else if (major === MAP) left += 2 * this.argument
      else if (major === TAG) left++
    }
  }
}

/** The value of an item of the major type SIMPLE that starts at `start`. */
export function simpleValue(bytes: Buffer, start: number): boolean | number | null {
  if (bytes[start] === NULL) return null
  if (bytes[start] === TRUE || bytes[start] === FALSE) return bytes[start] === TRUE
  if (bytes[start] === FLOAT) return bytes.readDoubleBE(start + 1)
  throw new Malformed('it has a short float, "undefined" or another value that DAG-CBOR lacks')
}

/** Whether the `length` bytes at `start` are those of `latin1`, a string of one character for each byte. */
export function spells(bytes: Buffer, start: number, length: number, latin1: string): boolean {
  if (length !== latin1.length) return false
  for (let i = 0; i < length; i++) if (bytes[start + i] !== latin1.charCodeAt(i)) return false
  return true
}
