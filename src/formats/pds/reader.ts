import { resolve } from 'node:path'
import { binaryCid, Block, type BlockStore } from '../../atproto/car/blocks.js'
import { MemoryBlocks } from '../../atproto/car/indexed-blocks.js'
import type { Car } from '../../atproto/car/reader.js'
import { CID_BYTES, digestAt, formatCid, parseCid } from '../../atproto/cid.js'
import { sliceOf, WHOLE_BYTES } from '../../base/byte-source.js'
import { RepobaseError } from '../../base/errors.js'
import { checkSize, LIMITS } from '../../base/limits.js'
import { countBefore } from '../../base/search.js'
import { asStoreError, Connection, patiently } from '../../kv/drivers/sqlite/connection.js'
import { APPLICATION_ID } from '../../kv/drivers/sqlite/schema.js'
import type { Audit } from '../../repo/source.js'
import { CarSource } from '../car/source.js'
import type { Input } from '../files/input.js'
import type { ReadOptions, Snapshot } from '../snapshot.js'
import { checkRecordTable } from './record-table.js'

export async function read({ name, path }: Input, options: ReadOptions): Promise<Snapshot> {
  const { car, connection } = await readPdsStore(path!, options)
  const source = await CarSource.open(name, 'pds', car, options)
  const auditBlocks = source.audit.bind(source)
  return Object.assign(source, {
    async audit(): Promise<Audit> {
      const { notes } = await auditBlocks()
      // Only the transaction that read the blocks sees the table that goes with them.
      if (!connection.db.open) return { problems: [], notes: [...notes, 'its record table was not checked'] }
      const check = (): Audit => checkRecordTable(connection, source.commit.did, source.tree)
      const table = await patiently(path!, () => connection.consistently(check))
      return { problems: table.problems, notes: [...notes, ...table.notes] }
    },
  })
}

/**
 * The blocks in a PDS's own `store.sqlite`, which is only read, in one transaction: the PDS may be running.
 * A small table is copied. A large one is read in place. Then, and for `verify`, the transaction lasts
 * until `close`.
 */
function readPdsStore(
  path: string,
  { willVerify }: ReadOptions,
): Promise<{ car: Car; connection: Connection }> {
  return patiently(path, () => {
    const connection = Connection.forReading(resolve(path))
    let car: Car | undefined
    try {
      car = connection.consistently(() => readTable(connection, path))
      if (willVerify) car.close = () => connection.db.close()
      return { car, connection }
    } finally {
      if (!car?.close) connection.db.close()
    }
  })
}

function readTable(connection: Connection, path: string): Car {
  connection.run('BEGIN')
  const root = rootOf(connection, path)
  const [bytes] = connection
    .statement<[number]>('SELECT page_count * page_size FROM pragma_page_count, pragma_page_size')
    .get()!
  if (bytes <= WHOLE_BYTES) return { root, blocks: copyBlocks(connection), foreign: 0 }
  return { root, blocks: new BlockTable(connection, path), foreign: 0, close: () => connection.db.close() }
}

function rootOf(connection: Connection, path: string): string {
  const tables = connection
    .statement("SELECT 1 FROM sqlite_schema WHERE name IN ('repo_root', 'repo_block')")
    .all()
  const roots = tables.length === 2 ? connection.statement<[string]>('SELECT cid FROM repo_root').all() : []
  if (roots.length === 1 && parseCid(roots[0][0])) return roots[0][0]
  if (connection.statement<[number]>('PRAGMA application_id').get()![0] === APPLICATION_ID) {
    throw new RepobaseError('not_a_store', `${path} is a store, not a snapshot; withSource opens either`)
  }
  throw new RepobaseError(
    'not_a_store',
    `${path} is a SQLite file, but not a repobase store or one account's store.sqlite`,
  )
}

/** Rows under another kind of CID are passed over. */
const IS_BLOCK = "cid GLOB 'bafyrei*'"
const ROWS = "SELECT cid, CAST(ifnull(content, '') AS BLOB) FROM repo_block"
const BY_ROWID = `${ROWS} WHERE rowid = ?`
type Row = [cid: string, content: Buffer]

/** A CID that cannot be read becomes one that nothing links to, and that no content matches. */
function cidOfRow(text: string, content: Buffer): Buffer {
  if (content.length > LIMITS.blockBytes) checkSize(`the block ${text}`, content.length, LIMITS.blockBytes)
  return (text.length !== 32 && binaryCid(text)) || binaryCid('\0'.repeat(32))!
}

function copyBlocks(connection: Connection): MemoryBlocks {
  const blocks = new MemoryBlocks()
  // The plus keeps SQLite from reading the rows in the order of their CIDs.
  for (const [text, content] of connection.statement<Row>(`${ROWS} WHERE +${IS_BLOCK}`).iterate()) {
    blocks.put(content, digestAt(cidOfRow(text, content), 0))
  }
  return blocks
}

/** Reads the table in place. It holds only the rowids, whose order numbers the blocks. */
class BlockTable implements BlockStore {
  readonly size: number
  readonly #connection: Connection
  readonly #path: string
  readonly #rowids: Float64Array

  constructor(connection: Connection, path: string) {
    this.#connection = connection
    this.#path = path
    const rowids = connection.db.prepare<[], number>(`SELECT rowid FROM repo_block WHERE ${IS_BLOCK}`).pluck()
    this.#rowids = Float64Array.from(rowids.iterate()).sort()
    this.size = this.#rowids.length
  }

  find(cid: DataView, at: number): number {
    const text = formatCid(new Uint8Array(cid.buffer, cid.byteOffset + at, CID_BYTES))
    const row = this.#get<[number]>('SELECT rowid FROM repo_block WHERE cid = ?', text)
    return row ? countBefore(this.size, (index) => this.#rowids[index] < row[0]) : -1
  }

  load(number: number): Block {
    const [text, content] = this.#get<Row>(BY_ROWID, this.#rowids[number])!
    return new Block(sliceOf(Buffer.concat([cidOfRow(text, content), content])))
  }

  checkUnchanged(): void {
    this.#connection.consistently(() => undefined)
  }

  #get<Found>(sql: string, parameter: string | number): Found | undefined {
    try {
      return this.#connection.statement<Found>(sql).get(parameter)
    } catch (error) {
      this.checkUnchanged()
      throw asStoreError(this.#path, error)
    }
  }
}
