ALTER TABLE member ADD KEY by_merged_into (merged_into);
