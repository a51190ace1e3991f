import type { Command } from 'commander'
import { hasCode, RepobaseError } from '../../errors.js'
import { spanOf, spansAround } from '../../key-order.js'
import { checkKey, checkScan, writeOf } from '../../kv/checks.js'
import { Kv } from '../../kv/kv.js'
import { connectKv } from '../../kv/open.js'
import type { Entry, KvStore, PutOptions, ScanOptions } from '../../kv/types.js'
import { LIMITS } from '../../limits.js'
import { isRepoEntry, RECORD_TYPE, TOMBSTONE_TYPE } from '../../repo/entry.js'
import { OWN_PREFIX } from '../../repo/keys.js'
import { readValue } from '../arguments.js'
import type { Context } from '../context.js'
import { explain, fileOption, nonEmpty, repeated, ttlOption, wholeNumber } from '../options.js'
import { ENTRIES, entryRow, showValue } from '../output/entries.js'
import { optionalTime } from '../output/records.js'
import type { Define } from '../program.js'
import { type Access, locate, namespaceOf, useStore } from '../stores.js'

interface Flags extends Omit<PutOptions, 'metadata'> {
  server?: string
  tlsCa?: string
  force?: boolean
  file?: string
  metadata?: string[]
  limit?: number
  after?: string
}

export const define: Define = (kv, context) => {
  const { out } = context
  explain(
    kv,
    'read and write raw entries',
    ['kv put greeting hello --ttl 1h', 'kv scan app.bsky.feed.post/ --limit 5'],
    'Records, tombstones and reserved keys are all entries.',
  )
  const add = (name: string, summary: string, example: string): Command =>
    explain(kv.command(name), summary, [`kv ${example}`])
      .option(
        '--server <address>',
        'use a running "repobase serve", with the token in REPOBASE_TOKEN',
        nonEmpty,
      )
      .option('--tls-ca <file>', "use TLS, and trust this certificate for the server's")
  const guarded = (command: Command): Command =>
    command
      .option('--if-version <n>', 'only if the key has this version; 0 means absent', wholeNumber)
      .option('--force', "even if it is a record, a tombstone or the tool's own state")

  guarded(ttlOption(fileOption(add('put', 'store bytes under a key', 'put greeting hello --ttl 1h'))))
    .argument('<key>')
    .argument('[value]', 'text; otherwise --file or standard input')
    .option('--content-type <type>', 'what the bytes are')
    .option('--metadata <name=value>', 'text to keep with the entry; repeatable', repeated)
    .action(async (key: string, argument: string | undefined, flags: Flags) => {
      const [value] = await readValue(context, argument, flags.file, LIMITS.valueBytes)
      const options = { ...flags, metadata: Object.fromEntries((flags.metadata ?? []).map(pairOf)) }
      const { contentType } = writeOf(key, value, options, 0)
      const { version, expiresAt } = await change(context, key, flags, 'create', (store) =>
        store.put(key, value, options),
      )
      const row = { key, version, contentType, size: value.length, expiresAt: optionalTime(expiresAt) }
      out.one(
        { columns: ['key', 'version', 'contentType', 'size', 'expiresAt'] },
        row,
        `Stored ${key} (version ${version})`,
      )
    })

  add('get', "print a key's exact bytes, or with --format its row", 'get greeting')
    .argument('<key>')
    .action(async (key: string, flags: Flags) => {
      const entry = await connect(context, flags, 'read', (store) => store.get(key))
      if (!entry)
        throw new RepobaseError(
          'not_found',
          `there is no key ${key}, or it has expired; "repobase kv scan" lists the keys`,
        )
      showValue(out, entry)
    })

  add('mget', 'list the entries of several keys', 'mget greeting farewell')
    .argument('<key...>')
    .action(async (keys: string[], flags: Flags) => {
      out.all(ENTRIES, (await connect(context, flags, 'read', (store) => store.multiGet(keys))).map(entryRow))
    })

  guarded(add('delete', 'remove a key, leaving no tombstone', 'delete greeting'))
    .argument('<key>')
    .action(async (key: string, flags: Flags) => {
      const existed = await change(context, key, flags, 'write', (store) => store.delete(key, flags))
      out.one(
        { columns: ['key', 'existed'] },
        { key, existed },
        existed ? `Removed ${key}` : `There was no key ${key}.`,
      )
    })

  add('scan', 'list entries in key order', 'scan app.bsky.feed.post/ --limit 5')
    .argument('[prefix]', `only keys that start with this; ${OWN_PREFIX} shows the tool's own`)
    .option('--limit <n>', 'at most this many; 0 for all', wholeNumber)
    .option('--after <key>', 'start past this key')
    .action(async (prefix: string | undefined, flags: Flags) => {
      const options = { prefix, startAfter: flags.after, limit: flags.limit }
      const most = flags.limit === undefined ? undefined : Infinity
      await connect(context, flags, 'read', (store) =>
        out.pages(ENTRIES, visiblePages(store, options), entryRow, most),
      )
    })
}

function pairOf(text: string): [string, string] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? []
  if (name === undefined) throw new RepobaseError('usage', `--metadata takes name=value, not "${text}"`)
  return [name, value]
}

async function connect<T>(
  context: Context,
  { server, tlsCa }: Flags,
  access: Access,
  work: (store: KvStore) => Promise<T>,
): Promise<T> {
  if (server === undefined) return useStore(context, await locate(context), access, work)
  const ca = tlsCa === undefined ? undefined : (await context.read(tlsCa))[0]
  const store = await connectKv(server, {
    namespace: namespaceOf(context),
    token: context.env('REPOBASE_TOKEN'),
    ca,
  })
  return work(store).finally(() => store.close())
}

/** Makes a write, unless it would go behind the back of the repo. */
function change<T>(
  context: Context,
  key: string,
  flags: Flags,
  access: Access,
  write: (store: Pick<KvStore, 'put' | 'delete'>) => Promise<T>,
): Promise<T> {
  const check = (touchesRepo: boolean): void => {
    if (!touchesRepo || flags.force) return
    throw new RepobaseError(
      'usage',
      `${key} belongs to the repo, and kv writes bypass its history and tombstones; use put or delete, or add --force`,
    )
  }
  check(
    checkKey(key).startsWith(OWN_PREFIX) ||
      flags.contentType === RECORD_TYPE ||
      flags.contentType === TOMBSTONE_TYPE,
  )
  const guardedWrite = async (store: Pick<KvStore, 'get' | 'put' | 'delete'>): Promise<T> => {
    // A token may allow writing without reading.
    const found =
      flags.force || !key.includes('/')
        ? undefined
        : await store
            .get(key)
            .catch((error: unknown) =>
              hasCode(error, 'denied') ? undefined : Promise.reject(error as Error),
            )
    check(isRepoEntry(found))
    return write(store)
  }
  return connect(context, flags, access, (store) =>
    store instanceof Kv ? store.write(guardedWrite) : guardedWrite(store),
  )
}

/** Leaves out the tool's own state, unless the prefix asks for it. */
async function* visiblePages(store: KvStore, options: ScanOptions): AsyncGenerator<Entry[]> {
  checkScan(options)
  if (options.prefix?.startsWith(OWN_PREFIX.slice(0, 3))) {
    yield* store.pages(options)
    return
  }
  let left = options.limit || Infinity
  const parts =
    store instanceof Kv
      ? spansAround(spanOf(options), OWN_PREFIX).map((span) =>
          store.select(span, { pageSize: options.limit || undefined }),
        )
      : [store.pages({ ...options, limit: 0 })]
  for (const part of parts) {
    for await (const all of part) {
      const page = all.filter(({ key }) => !key.startsWith(OWN_PREFIX)).slice(0, left)
      yield page
      if ((left -= page.length) === 0) return
    }
  }
}
