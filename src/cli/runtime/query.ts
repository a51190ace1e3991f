import { recordKey } from '../../repo/keys.js'
import { resolveCollection } from '../../repo/query/collections.js'
import { whyEmpty } from '../../repo/query/misses.js'
import { checkSameAccount, type NamedRecord } from '../../repo/query/names.js'
import type { ListRange, Query } from '../../repo/query/query.js'
import type { Source } from '../../repo/source.js'
import { type FilterFlags, filtersOf } from '../flags/filters.js'
import type { SourceFlags } from '../flags/source.js'
import type { Context } from './context.js'
import { readRepo } from './sources.js'

/**
 * Reads the repo with the query that the flags describe. `answer` prints, and returns whether it found
 * anything; if not, the user is told of a collection or path that no record has.
 */
export async function readQuery(
  context: Context,
  name: string | undefined,
  flags: FilterFlags & SourceFlags & ListRange,
  answer: (source: Source, query: Query) => Promise<boolean>,
): Promise<void> {
  const filters = await filtersOf(context, flags)
  await readRepo(context, flags, async (source) => {
    const collection = name === undefined ? undefined : await resolveCollection(source, name)
    const { reverse, limit } = flags
    const isShort = collection !== name && flags.after?.startsWith(`${name}/`)
    const after = isShort ? flags.after!.slice(`${name}/`.length) : flags.after
    const query = { ...filters, collection, after, reverse, limit }
    if (!(await answer(source, query))) await noteWhyEmpty(context, source, query)
  })
}

export async function noteWhyEmpty({ out }: Context, source: Source, query: Query): Promise<void> {
  for (const cause of await whyEmpty(source, query)) out.note(`Note: ${cause}`)
}

/** The key of a record that the user named, in a read. */
export async function keyIn(source: Source, { collection, rkey, did }: NamedRecord): Promise<string> {
  const key = recordKey(await resolveCollection(source, collection), rkey)
  checkSameAccount(source.head, did, key)
  return key
}
