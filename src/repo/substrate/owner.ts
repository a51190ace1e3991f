import { RepobaseError } from '../../base/errors.js'

/** Whose repo it is: the DID that the caller claims, and the one that the last transaction found. */
export class Owner {
  #claimed: string | null
  #stored: string | null = null

  constructor(claimed: string | null) {
    this.#claimed = claimed
  }

  get did(): string | null {
    return this.#stored ?? this.#claimed
  }

  get claimed(): string | null {
    return this.#claimed
  }

  claim(did: string | null): void {
    if (this.#stored && did !== this.#stored) throw otherDid(this.#stored, did)
    this.#claimed = did
  }

  found(stored: string | null): void {
    if (stored && this.#claimed && stored !== this.#claimed) throw otherDid(stored, this.#claimed)
    this.#stored = stored
  }

  /** A change may replace the DID, but not one that was claimed while it ran. */
  committed(did: string | null, claimedBefore: string | null): void {
    this.#stored = did
    if (claimedBefore && claimedBefore === this.#claimed) this.#claimed = did
  }
}

function otherDid(stored: string, claimed: string | null): RepobaseError {
  return new RepobaseError(
    'conflict',
    `this repo is ${stored}, not ${claimed}; use another namespace or store`,
  )
}
