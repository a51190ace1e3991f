import { tidTime } from '../../atproto/tid.js'
import { RepobaseError } from '../../base/errors.js'
import { counted, firstFew } from '../../base/wording.js'
import type { ChangeSet, ChangeSummary } from '../write/change-set.js'
import { Editor } from '../write/edit.js'
import { cidOfEntry, isLive, newEntry, NONE, type RepoEntry, sameContent } from '../entry.js'
import { openGaps } from './gaps.js'
import { type IntakeOptions, type Rule, takeIn } from './intake.js'
import type { RepoBase } from '../repo-base.js'
import { asSource, checkSameDid, checkWritten, type Source, type SourceOrRepo } from '../source.js'
import { jsonWrite } from '../state.js'

export interface ImportOptions extends IntakeOptions {
  /** Resets content, DID and rev to the source's, whatever is here. */
  replace?: boolean
  /** Who wins a key that was changed on both sides. Without it, that is a `conflict`. */
  prefer?: 'ours' | 'theirs'
}

/**
 * Takes a source into the repo. A signed snapshot becomes its upstream, and local edits survive.
 * Anything else is upserted as local writes, and no deletion is inferred.
 */
export function importSource(
  repo: RepoBase,
  from: SourceOrRepo,
  options: ImportOptions = {},
): Promise<ChangeSummary> {
  return asSource(from, (source) =>
    repo.change(options, async (set) => {
      const { replace, prefer } = options
      if (replace) checkWritten(source)
      else checkSuccession(set, source)
      const conflicts: string[] = []
      const rule = replace
        ? replacing
        : source.signed
          ? following(set, source, prefer, conflicts)
          : upserting(set)
      const command = options.command ?? `import ${source.name}${replace ? ' --replace' : ''}`
      await takeIn(
        set,
        source,
        { ...options, command, bothSides: replace || source.signed === 'complete' },
        rule,
      )
      if (conflicts.length > 0) {
        throw new RepobaseError(
          'conflict',
          `${counted(conflicts.length, 'record')} changed both here and in ${source.name}: ${firstFew(conflicts)}`,
          { reason: 'changed_on_both_sides', keys: conflicts },
        )
      }
      // A store's plain keys belong to whoever uses its KV, not to its repo.
      const reserved = source.kind === 'store' ? undefined : source.reserved?.()
      for await (const page of reserved ?? []) {
        await set.writePlain(new Map(page.map(([key, json]) => [key, jsonWrite(key, json)])))
      }
      set.state.upstream =
        replace || source.signed
          ? { ...source.head, gaps: await openGaps(source), synced: source.signed === 'complete' }
          : { ...set.head, did: set.head.did ?? source.head.did }
    }),
  )
}

function checkSuccession({ head }: ChangeSet, { name, signed, head: theirs }: Source): void {
  checkSameDid(head.did, theirs.did, name, 'other_account')
  if (!signed) return
  if (head.rev !== null && (theirs.rev ?? '') < head.rev) {
    throw new RepobaseError(
      'conflict',
      `${name} (rev ${theirs.rev ?? 'none'}) is older than this repo (rev ${head.rev})`,
      { reason: 'older_snapshot' },
    )
  }
  if (theirs.rev === null && head.commit && !head.commit.equals(theirs.commit!)) {
    throw new RepobaseError('conflict', `${name} has no rev, so it may be older than this repo`, {
      reason: 'older_snapshot',
    })
  }
}

const replacing: Rule = (key, ours, theirs) => {
  if (!theirs) return null
  const { edit, seen, base } = theirs.facts
  const same = ours?.facts.edit === edit && ours.facts.seen === seen && ours.facts.base === base
  return same && isUnchanged(ours, theirs)
    ? ours
    : newEntry(key, theirs.bytes, theirs.facts, theirs.expiresAt)
}

function isUnchanged(ours: RepoEntry | undefined, theirs: RepoEntry): boolean {
  return ours?.expiresAt === theirs.expiresAt && sameContent(ours, theirs)
}

function upserting({ editor }: ChangeSet): Rule {
  return (key, ours, theirs) =>
    isUnchanged(ours, theirs!) ? ours : editor.edit(key, ours, theirs!.bytes, theirs!.expiresAt).after
}

/** The rule for a signed snapshot. It sees a key without `theirs` only if the snapshot is complete. */
function following(
  set: ChangeSet,
  source: Source,
  prefer: ImportOptions['prefer'],
  conflicts: string[],
): Rule {
  const seen = source.head.rev
  const revTime = tidTime(seen) ?? 0
  const editor = new Editor(set.kv.now, seen)
  const taken = (key: string, theirs: RepoEntry | undefined, edit: number): RepoEntry =>
    newEntry(key, theirs?.bytes ?? null, { edit, seen, base: null })

  return (key, ours, theirs) => {
    if (!ours) return theirs
    const { edit, base } = ours.facts
    if (base === null) {
      return sameContent(ours, theirs) ? ours : taken(key, theirs, theirs ? edit : Math.max(edit, revTime))
    }
    if (sameContent(ours, theirs)) {
      // That this snapshot lacks the key says nothing of a later one, which must not undo the delete.
      return !isLive(ours) && base === NONE ? ours : taken(key, theirs, edit)
    }
    const upstream = cidOfEntry(theirs)
    if (upstream === base) return ours
    if (prefer === 'theirs') return taken(key, theirs, editor.nextEdit(ours))
    if (prefer === 'ours') {
      return newEntry(key, ours.bytes, { edit: editor.nextEdit(ours), seen, base: upstream })
    }
    conflicts.push(key)
    return ours
  }
}
