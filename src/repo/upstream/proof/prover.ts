import type { Write } from '../../../kv/types.js'
import type { Change } from '../../change.js'
import { upstreamCid } from '../../entry.js'
import type { Proof, StoredRepo } from '../../state.js'
import { type OutlinedTree, outlineOf, refreshed, rootOfOutline } from './outline.js'
import { commitHasRoot, outlineRows, storedOutline } from './proof.js'

/** Past this many keys, reading every record is as quick as finding their sections. */
const MOST_KEYS = 20_000

export interface Outcome {
  proof: Proof | null
  proven: boolean
  rows: Map<string, Write | undefined>
}

/** An edit that comes, goes or is taken back leaves it alone, which saves a merge of many a pass over the repo. */
function mayMoveUpstream({ before, after }: Change): boolean {
  const isOfEdit = Boolean(before?.facts.base ?? after?.facts.base)
  return !isOfEdit || upstreamCid(before) !== upstreamCid(after)
}

/** Follows what one change set does to the upstream, and computes the new root when it ends. */
export class Prover {
  #tree: OutlinedTree | undefined
  /** Set where the change set decides it, and otherwise carried over. */
  #intact: boolean | undefined
  #changed: string[] | 'many' = []

  /** The upstream has been replaced: by a whole tree, except at some keys, or else by another repo's. */
  becomes(tree: OutlinedTree | undefined, except: readonly string[] = []): void {
    this.#tree = tree
    this.#intact = tree !== undefined
    this.#add(except)
  }

  /** Every key has been compared with a proven upstream. */
  wasCompared(): void {
    this.#intact = true
  }

  changes(changes: readonly Change[]): void {
    if (this.#changed !== 'many') this.#add(changes.filter(mayMoveUpstream).map(({ key }) => key))
  }

  #add(keys: readonly string[]): void {
    if (this.#changed === 'many') return
    if (this.#changed.length + keys.length > MOST_KEYS) this.#changed = 'many'
    else this.#changed.push(...keys)
  }

  async conclude(repo: StoredRepo): Promise<Outcome> {
    if (!repo.head.commit) return { proof: null, proven: false, rows: await outlineRows(repo, []) }
    const known = this.#tree?.outline() ?? (await storedOutline(repo))
    const outline =
      known && this.#changed !== 'many' ? await refreshed(known, repo, this.#changed) : await outlineOf(repo)
    const isAsSigned = this.#changed !== 'many' && this.#changed.length === 0
    const root = this.#tree && isAsSigned ? this.#tree.root : await rootOfOutline(outline, repo)
    const proven = commitHasRoot(repo.head, root)
    const intact = proven || (this.#intact ?? (await repo.rememberedProof())?.intact ?? false)
    return { proof: { root, intact }, proven, rows: await outlineRows(repo, outline) }
  }
}
