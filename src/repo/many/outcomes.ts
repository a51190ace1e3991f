// Work on many repos, where one failure stops no other.

import { messageOf, RepobaseError } from '../../base/errors.js'
import type { Source } from '../source.js'

/** A file or a namespace that is opened only while it is read. */
export interface NamedSource {
  readonly name: string
  read<T>(work: (source: Source) => Promise<T>): Promise<T>
}

export interface Subject {
  /** A path, a namespace or an account, as it was given. */
  name: string
  did: string | null
}

/** What became of one repo. */
export type Outcome<T> = Subject &
  ({ result: T; error?: undefined } | { result?: undefined; error: RepobaseError })

export interface Watching<T> {
  /** Sees each outcome as soon as there is one. */
  onOutcome?: (outcome: Outcome<T>) => void
}

export async function attempt<T>({ name, did }: Subject, work: () => Promise<T>): Promise<Outcome<T>> {
  try {
    return { name, did, result: await work() }
  } catch (cause) {
    const error =
      cause instanceof RepobaseError ? cause : new RepobaseError('io', messageOf(cause), { cause })
    return { name, did, error }
  }
}

export interface EachOptions<T> extends Watching<T> {
  /** Sees each file or namespace once it is open, and then each of its accounts if it has several. */
  onOpen?: (source: Source) => void | Promise<void>
}

/** Runs `work` on each repo in turn. A file of several accounts counts as one repo for each. */
export async function forEachRepo<T>(
  sources: Iterable<NamedSource>,
  work: (source: Source) => Promise<T>,
  { onOpen, onOutcome }: EachOptions<T> = {},
): Promise<Outcome<T>[]> {
  const outcomes: Outcome<T>[] = []
  const add = (outcome: Outcome<T>): void => {
    outcomes.push(outcome)
    onOutcome?.(outcome)
  }
  for (const named of sources) {
    const { name } = named
    const visit = async (source: Source): Promise<void> => {
      await onOpen?.(source)
      for (const repo of source.accounts?.() ?? [source]) {
        if (repo !== source) await onOpen?.(repo)
        add(await attempt({ name, did: repo.head.did }, () => work(repo)))
      }
    }
    const opening = await attempt({ name, did: null }, () => named.read(visit))
    if (opening.error) add(opening)
  }
  return outcomes
}
