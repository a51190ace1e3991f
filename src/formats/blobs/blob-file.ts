/** What became of one blob, or of one file, in the import or export of a folder. */
export interface BlobFile {
  /**
   * An import gives `stored`, `held` (already) or `unused` (no record names it), and an export `written`
   * or `present` (already). Both give `damaged` and `missing`.
   */
  status: 'stored' | 'held' | 'unused' | 'written' | 'present' | 'damaged' | 'missing'
  cid: string
  /** Within the folder. */
  file: string | null
  /** The keys of the records that name it. */
  records: string[]
  /** How it is damaged. */
  reason?: string
}

export interface FolderOptions {
  onProgress?: (done: number, total: number) => void
}
