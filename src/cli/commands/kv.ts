import type { Command } from 'commander'
import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { writeOf } from '../../kv/checks.js'
import type { PutOptions } from '../../kv/types.js'
import { OWN_PREFIX } from '../../repo/keys.js'
import { readValue } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import { repeated, wholeNumber } from '../flags/values.js'
import { fileOption, ttlOption } from '../flags/writes.js'
import { ENTRIES, entryRow, showValue } from '../output/entries.js'
import { optionalTime } from '../output/records.js'
import type { Define } from '../runtime/context.js'
import { type KvFlags, useKv, visiblePages, writeKv } from '../runtime/raw-kv.js'

interface Flags extends KvFlags, Omit<PutOptions, 'metadata'> {
  file?: string
  metadata?: string[]
  limit?: number
  after?: string
}

export const define: Define = (kv, context) => {
  const { out } = context
  describeCommand(
    kv,
    'read and write raw entries',
    ['kv put greeting hello --ttl 1h', 'kv scan app.bsky.feed.post/ --limit 5'],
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
      const { version, expiresAt } = await writeKv(context, key, flags, 'create', (store) =>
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
    .action(async (key: string) => {
      const entry = await useKv(context, 'read', (store) => store.get(key))
      if (!entry) {
        throw new RepobaseError(
          'not_found',
          `there is no key ${key}, or it has expired; "repobase kv scan" lists the keys`,
        )
      }
      showValue(out, entry)
    })

  add('mget', 'list the entries of several keys', 'mget greeting farewell')
    .argument('<key...>')
    .action(async (keys: string[]) => {
      out.all(ENTRIES, (await useKv(context, 'read', (store) => store.multiGet(keys))).map(entryRow))
    })

  guarded(add('delete', 'remove a key, leaving no tombstone', 'delete greeting'))
    .argument('<key>')
    .action(async (key: string, flags: Flags) => {
      const existed = await writeKv(context, key, flags, 'write', (store) => store.delete(key, flags))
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
      await useKv(context, 'read', (store) =>
        out.pages(ENTRIES, visiblePages(store, options), entryRow, most),
      )
    })
}

function pairOf(text: string): [string, string] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? []
  if (name === undefined) throw new RepobaseError('usage', `--metadata takes name=value, not "${text}"`)
  return [name, value]
}
