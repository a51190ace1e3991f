/** Beside the collections; it names the account. */
export const COMMIT_FILE = '_commit.json'
export const EXTENSION = '.json'

/** File systems allow 255 bytes, so a longer name goes on in a subfolder, marked by this ending. */
const CONTINUED = '+'
const PART = 200

const percent = (text: string): string =>
  Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&')

/**
 * Names files so that no system takes one for another, for a device or for a way out of the folder.
 * Usual collections and rkeys keep their names; anything else is percent-encoded.
 */
export class FileNamer {
  /** In lower case. Names come in key order, where a name with a capital precedes its twins. */
  readonly #capitalised = new Set<string>()

  /** The segments of the path for one name in one folder. */
  segments(name: string): string[] {
    const lower = name.toLowerCase()
    const taken =
      this.#capitalised.has(lower) ||
      lower === COMMIT_FILE ||
      /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/.test(lower)
    if (name !== lower) this.#capitalised.add(lower)
    const escaped = taken ? percent(name) : name.replace(/^\.|\.$|[^\w.~-]+/g, percent)
    const parts = escaped.match(new RegExp(`.{1,${PART}}`, 'g'))!
    return parts.join(`${CONTINUED}/${CONTINUED}`).split('/')
  }
}

/** The collection and rkey of a file, or undefined if neither `FileNamer` nor goat would have named it so. */
export function readName(segments: readonly string[]): [collection: string, rkey: string] | undefined {
  const path = segments.join('/').replaceAll(`${CONTINUED}/${CONTINUED}`, '')
  const [, collection, rkey] = /^((?!__|\.)[\w.:~%-]+)\/([\w.:~%-]+)\.json$/i.exec(path) ?? []
  try {
    return rkey ? [decodeURIComponent(collection), decodeURIComponent(rkey)] : undefined
  } catch {
    return undefined
  }
}

/** Whether a folder at this depth can hold records. */
export function mayHoldRecords(segments: readonly string[]): boolean {
  return (
    segments.filter((segment) => !segment.endsWith(CONTINUED)).length < 2 && !/^(\.|__)/.test(segments[0])
  )
}
