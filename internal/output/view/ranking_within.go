package view

// A doubt marks every row of a run that could not tell where some call of the --within site ended.
type doubt struct {
	// mark goes before the figures that add up, and member into a row of JSON.
	mark, member string
	explanation  string
}

// doubt returns the zero value if the figures are exact. It is found out late, so it holds for all later intervals.
func (r *ranking) doubt() doubt {
	switch totals := r.view.progress.Totals(); {
	case totals.Overstayed > 0:
		return doubt{"~", `,"may_include_outside":true`, "~ may include hits from after a call of the --within site was left\n"}
	case totals.Abandoned > 0:
		return doubt{">=", `,"at_least":true`, ">= lacks the rest of a call of the --within site that could not be followed\n"}
	}
	return doubt{}
}
