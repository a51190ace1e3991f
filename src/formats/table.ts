import type { FormatWriter } from './export-pass.js'
import type { Input } from './files/input.js'
import type { JsonFormat } from './json/shape.js'
import type { ReadOptions, Snapshot } from './snapshot.js'

export interface Format extends JsonFormat {
  /** The endings that choose it for an export. */
  extensions?: readonly string[]
  /** It is a folder, or a file that no terminal should be sent. */
  form?: 'folder' | 'binary'
  /** It holds a signed commit. */
  signed?: true
  /** Its writer refuses some records. */
  mayRefuse?: true
  /** An empty file is an export of no records. */
  mayBeEmpty?: true
  /** Tells the format from the start of an input. */
  claims?: (input: Input) => boolean
  /** What an input must be, if naming the format cannot stand in for `claims`. */
  needs?: string
  reader?: () => Promise<{ read: (input: Input, options: ReadOptions) => Promise<Snapshot> }>
  writer?: () => Promise<FormatWriter>
}

/** A length, then a small CBOR map. */
const CAR_START = /^([89a-f].){0,5}[0-7].a[12]/
/** A CBOR map whose first field is `t` or `op`. */
const FRAME_START = /^a[12](6174|626f70)/

/**
 * Every format, in the order in which they are tried. Its code loads when it turns up, which keeps them all
 * out of a command's start.
 */
const TABLE = {
  car: {
    extensions: ['.car'],
    form: 'binary',
    signed: true,
    claims: ({ start }) => CAR_START.test(start.toString('hex', 0, 8)),
    reader: () => import('./car/reader.js'),
    writer: () => import('./car/writer.js'),
  },
  ndjson: {
    extensions: ['.ndjson', '.jsonl'],
    mayBeEmpty: true,
    json: () => import('./ndjson/reader.js'),
    writer: () => import('./ndjson/writer.js'),
  },
  rows: { isList: true },
  listrecords: { json: () => import('./listrecords/reader.js') },
  jetstream: { json: () => import('./jetstream/reader.js') },
  firehose: {
    claims: ({ start }) => FRAME_START.test(start.toString('hex', 0, 8)),
    reader: () => import('./firehose/reader.js'),
    json: () => import('./firehose/reader.js'),
  },
  statebase: {
    mayRefuse: true,
    json: () => import('./statebase/reader.js'),
    writer: () => import('./statebase/writer.js'),
  },
  snapshot: {
    extensions: ['.json'],
    mayRefuse: true,
    json: () => import('./nested/reader.js'),
    writer: () => import('./nested/writer.js'),
  },
  dir: {
    form: 'folder',
    claims: ({ isFolder }) => isFolder,
    needs: 'a folder',
    reader: () => import('./dir/reader.js'),
    writer: () => import('./dir/writer.js'),
  },
  sqlite: {
    extensions: ['.sqlite', '.sqlite3'],
    form: 'binary',
    writer: () => import('./sqlite/writer.js'),
  },
  pds: {
    claims: ({ path, start }) =>
      path !== undefined && start.toString('latin1', 0, 16) === 'SQLite format 3\0',
    needs: "a PDS's store.sqlite",
    reader: () => import('./pds/reader.js'),
  },
} satisfies Record<string, Format>

type Name = keyof typeof TABLE
type NameWith<Members> = { [N in Name]: (typeof TABLE)[N] extends Members ? N : never }[Name]

export type Kind = NameWith<{ reader: unknown } | { json: unknown } | { isList: true }>
export type WritableKind = NameWith<{ writer: unknown }>

export const FORMATS: Record<Name, Format> = TABLE

function namesWhere(test: (format: Format) => unknown): Name[] {
  return (Object.keys(FORMATS) as Name[]).filter((name) => test(FORMATS[name]))
}

export const KINDS = namesWhere(({ reader, json, isList }) => reader ?? json ?? isList) as Kind[]
export const WRITABLE_KINDS = namesWhere(({ writer }) => writer) as WritableKind[]

/** The kind that a file's name asks for. */
export function kindOfName(path: string): WritableKind | undefined {
  const name = path.toLowerCase()
  return WRITABLE_KINDS.find((kind) => FORMATS[kind].extensions?.some((ending) => name.endsWith(ending)))
}
