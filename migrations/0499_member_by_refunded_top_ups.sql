ALTER TABLE member ADD KEY by_refunded_top_ups (refunded_top_ups);
