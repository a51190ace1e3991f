import type { Command } from 'commander'
import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { writeOf } from '../../kv/checks.js'
import type { PutOptions } from '../../kv/types.js'
import { OWN_PREFIX } from '../../repo/keys.js'
import { checkRawWrite, deleteKeys, type GuardOptions, putKey } from '../../repo/raw/guard.js'
import { countKeys, scanKeys } from '../../repo/raw/scan.js'
import { readValue } from '../flags/arguments.js'
import { pagingOptions } from '../flags/filters.js'
import { describeCommand } from '../flags/help.js'
import { repeated, wholeNumber } from '../flags/values.js'
import { fileOption, ttlOption } from '../flags/writes.js'
import { ENTRIES, entryRow, showValue } from '../output/entries.js'
import type { Layout } from '../output/layout.js'
import { optionalTime, showCount } from '../output/records.js'
import type { Context, Define } from '../runtime/context.js'
import { useKv } from '../runtime/stores.js'

interface Flags extends GuardOptions, Omit<PutOptions, 'metadata'> {
  file?: string
  metadata?: string[]
  limit?: number
  after?: string
  reverse?: boolean
  count?: boolean
}

const REMOVED: Layout<{ key: string; existed: boolean }> = { columns: ['key', 'existed'] }

export const define: Define = (kv, context) => {
  const { out } = context
  describeCommand(
    kv,
    'read and write raw entries',
    ['kv put greeting hello --ttl 1h', 'kv list app.bsky.feed.post/ --limit 5'],
    'Records, tombstones and reserved keys are all entries.',
  )
  const add = (name: string, summary: string, example: string): Command =>
    describeCommand(kv.command(name), summary, [`kv ${example}`])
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
      checkRawWrite(key, options)
      const { version, expiresAt } = await useKv(context, 'create', (store) =>
        putKey(store, key, value, options),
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
    .action(async (key: string) => {
      const entry = await useKv(context, 'read', (store) => store.get(key))
      if (!entry) {
        throw new RepobaseError(
          'not_found',
          `there is no key ${key}, or it has expired; "repobase kv list" lists the keys`,
        )
      }
      showValue(out, entry)
    })

  add('mget', 'list the entries of several keys', 'mget greeting farewell')
    .argument('<key...>')
    .action(async (keys: string[]) => {
      out.all(ENTRIES, (await useKv(context, 'read', (store) => store.multiGet(keys))).map(entryRow))
    })

  guarded(add('delete', 'remove keys, leaving no tombstones', 'delete greeting farewell'))
    .alias('rm')
    .argument('<key...>')
    .action((keys: string[], flags: Flags) => remove(context, [...new Set(keys)], flags))

  pagingOptions(add('list', 'list entries in key order', 'list app.bsky.feed.post/ --limit 5'))
    .aliases(['scan', 'ls'])
    .argument('[prefix]', `only keys that start with this; ${OWN_PREFIX} shows the tool's own`)
    .option('--count', 'print only how many there are')
    .action(async (prefix: string | undefined, { after, limit, reverse, count }: Flags) => {
      const range = { prefix, startAfter: after, limit, reverse }
      await useKv(context, 'read', async (store) => {
        if (count) return showCount(out, await countKeys(store, range))
        return out.pages(ENTRIES, scanKeys(store, range), entryRow, out.rowsFor(limit))
      })
    })
}

async function remove(context: Context, keys: string[], flags: Flags): Promise<void> {
  const { out } = context
  if (keys.length > 1 && flags.ifVersion !== undefined) {
    throw new RepobaseError('usage', '--if-version goes with one key')
  }
  for (const key of keys) checkRawWrite(key, { force: flags.force })
  const existed = await useKv(context, 'write', (store) => deleteKeys(store, keys, flags))
  const rows = keys.map((key, index) => ({ key, existed: existed[index] }))
  const sentences = rows.map(({ key, existed }) => (existed ? `Removed ${key}` : `There was no key ${key}.`))
  if (rows.length === 1) out.one(REMOVED, rows[0], sentences[0])
  else out.written(REMOVED, rows, sentences.join('\n'))
}

function pairOf(text: string): [string, string] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? []
  if (name === undefined) throw new RepobaseError('usage', `--metadata takes name=value, not "${text}"`)
  return [name, value]
}
