import { firstFew } from '../../base/wording.js'
import { forEachRepo, type NamedSource, type Outcome } from '../../repo/many/outcomes.js'
import { collectionNames } from '../../repo/query/collections.js'
import type { Filters } from '../../repo/query/filter.js'
import { whyEmpty } from '../../repo/query/misses.js'
import { lastSegment } from '../../repo/query/names.js'
import type { Query } from '../../repo/query/query.js'
import type { Source } from '../../repo/source.js'
import { type FilterFlags, filtersOf } from '../flags/filters.js'
import type { SourceFlags } from '../flags/source.js'
import type { Context } from '../runtime/context.js'
import { announce } from '../runtime/sources.js'
import { noteFailure } from './failures.js'
import { withAllRepos } from './repos.js'

/** Runs `work` on each repo, and names those that fail. */
export function readEach<T>(
  context: Context,
  repos: Iterable<NamedSource>,
  work: (source: Source) => Promise<T>,
): Promise<Outcome<T>[]> {
  return forEachRepo(repos, work, {
    onOpen: (source) => announce(context, source),
    onOutcome: (outcome) => noteFailure(context, outcome),
  })
}

/** As `readEach`, where rows have no `name`, and so would not show that one account is in two places. */
export async function askEach(
  context: Context,
  repos: Iterable<NamedSource>,
  work: (source: Source) => Promise<void>,
): Promise<void> {
  const places = new Map<string, string[]>()
  for (const { name, did, error } of await readEach(context, repos, work)) {
    if (did !== null && !error) places.set(did, [...(places.get(did) ?? []), name])
  }
  for (const [did, names] of places) {
    if (names.length > 1) context.out.note(`Note: ${did} has rows from each of ${firstFew(names)}`)
  }
}

/** `answer` prints, and returns whether it found anything. */
export async function readQueryOfAll(
  context: Context,
  name: string | undefined,
  flags: FilterFlags & SourceFlags,
  answer: (repos: NamedSource[], query: Query) => Promise<boolean>,
): Promise<void> {
  const filters = await filtersOf(context, flags)
  await withAllRepos(context, flags, async (repos) => {
    const query = { ...filters, collection: name && (await resolveInAll(repos, name)) }
    if (!(await answer(repos, query))) await noteWhyAllEmpty(context, repos, query)
  })
}

/** A short name must stand for one collection in all the repos together. */
async function resolveInAll(repos: NamedSource[], name: string): Promise<string> {
  if (name.includes('.')) return name
  const outcomes = await forEachRepo(repos, collectionNames)
  const names = new Set(outcomes.flatMap(({ result = [] }) => result))
  const found = [...names].filter((collection) => lastSegment(collection) === name)
  return found.length === 1 ? found[0] : name
}

/** Only what holds for every repo is a cause. The longest wording has the most suggestions. */
export async function noteWhyAllEmpty({ out }: Context, repos: NamedSource[], query: Query): Promise<void> {
  const causesOf = async (asked: Query): Promise<string[][]> => {
    const outcomes = await forEachRepo(repos, (source) => whyEmpty(source, asked))
    return outcomes.flatMap(({ result }) => (result ? [result] : []))
  }
  const { collection, where = [] } = query
  for (const asked of [{ collection }, ...[where].flat().map((test) => ({ collection, where: [test] }))]) {
    const causes = await causesOf(asked)
    if (causes.length === 0 || causes.some((ofOne) => ofOne.length === 0)) continue
    const [cause] = causes.flat().sort((a, b) => b.length - a.length)
    return out.note(`Note: ${cause}`)
  }
}

/** A keep list may name the records of several accounts. Each repo gets those that may be its own. */
export function forRepo<Asked extends Filters>({ head }: Source, query: Asked): Asked {
  const mayBeOurs = (account = ''): boolean =>
    !/^did:/i.test(account) || account.toLowerCase() === head.did?.toLowerCase()
  const except = query.except?.filter(({ did }) => mayBeOurs(did))
  return { ...query, except: except?.length ? except : undefined }
}
